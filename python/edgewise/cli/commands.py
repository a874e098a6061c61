"""Where the commands parse and describe their arguments otherwise than Typer does."""

from typing import Any

from typer.core import TyperCommand, TyperGroup


def _with_bare_flags(params: list[Any]) -> list[Any]:
    """Typer's help shows `<bool>` after a flag, as if it took a value."""
    for param in params:
        if getattr(param, "is_flag", False):
            param.metavar = ""
    return params


class Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_flags(super().get_params(ctx))


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_flags(super().get_params(ctx))


class ImportCommand(Command):
    """Lets several files follow one `--nodes` or `--edges`, as `part-*.csv` gives them."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not args or args[0].startswith("-"):  # STORE comes later, and must not pass for a table
            return super().parse_args(ctx, args)
        spread, option = [args[0]], ""
        for argument in args[1:]:
            if argument.startswith("-"):
                option = argument
            elif option in ("--nodes", "--edges") and spread[-1] != option:
                spread.append(option)
            spread.append(argument)
        return super().parse_args(ctx, spread)
