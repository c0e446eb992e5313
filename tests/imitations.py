"""Small synthetic logs, laid out as each rig's manual describes."""

PYCONTROL = """time\ttype\tsubtype\tcontent
0.000\tinfo\tsubject_id\tm1
0.000\tinfo\tstart_time\t2026-01-02T10:00:00.000
0.000\tvariable\trun_start\t{"choice": null, "reward": 0}
1.500\tstate\t\tcue
2.250\tevent\tinput\tleft
2.251\tprint\ttask\tWell done
2.500\tvariable\tprint\t{"choice": "L", "reward": true}
6.000\tstate\t\tcue
6.500\tevent\tinput\tright
7.000\tvariable\tprint\t{"choice": "R", "reward": false}
"""
OLD_PYCONTROL = """I Subject ID : m1
I Start date : 2026/01/02 10:00:00

S {"cue": 1}

E {"left": 2, "right": 3}

D 1500 1
D 2250 2
P 2251 Well done
P 2500 {"choice": "L", "reward": true}
D 6000 1
D 6500 3
P 7000 {"choice": "R", "reward": false}
"""
_SESSION = """
Start Date: 01/02/26
Subject: {}
Box: 1
Start Time: 10:00:00
F:       3.000
A:
     0:        1.000        2.000        2.000        1.000        1.000
     5:        2.000     -987.987        0.000
B:
     0:        1.000        0.000        0.000        1.000        0.000
     5:        1.000
C:
     0:        1.500        6.000        0.000        0.000
D:
     0:      150.011      225.020      600.011      650.020
"""
MEDPC = "File: C:\\data\\!2026-01-02\n\n" + _SESSION.format("m1") + _SESSION.format("m2")
