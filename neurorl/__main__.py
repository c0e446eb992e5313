from neurorl.cli import run

run()
