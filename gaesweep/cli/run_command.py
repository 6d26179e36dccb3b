"""The help and argument parsing of `gaesweep run`, which follow the configuration schema."""

from typing import Any, override

from typer.core import TyperCommand

from gaesweep.errors import InputError
lazy from gaesweep.config.hydra_keys import FLAG_EQUIVALENTS, MULTIRUN_FLAGS
lazy from gaesweep.config.schema import describe_keys


class RunCommand(TyperCommand):
    """Lists the keys after the options, and handles Hydra's flags."""

    @override
    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Keys, with their defaults"):
            formatter.write_dl(describe_keys())
        super().format_epilog(ctx, formatter)

    @override
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for flag in (argument.partition("=")[0] for argument in args):
            if flag in FLAG_EQUIVALENTS:
                raise InputError(f"{flag} is a flag of Hydra; use {FLAG_EQUIVALENTS[flag]}.")
        return super().parse_args(ctx, [arg for arg in args if arg not in MULTIRUN_FLAGS])
