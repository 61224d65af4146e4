"""In a project from `gapless init`: record the installed release, which the other stages depend on."""

from gapless.commands.project import write_version

if __name__ == "__main__":
    write_version()
