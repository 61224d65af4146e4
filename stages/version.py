"""In a project from `gapless init`: record the installed release, which the other stages depend on."""

from gapless.project.template import write_version

if __name__ == "__main__":
    write_version()
