from gapless.cli import script

script()
