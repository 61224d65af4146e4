from gapless.cli.main import script

script()
