"""`cfgcut faults`: the bugs that can be put into the reference compiler."""

import json
from typing import Annotated

import typer


def faults(
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON value.")] = False,
) -> None:
    """List the bugs that --fault can put back into the reference compiler."""
    from ..targets.faults import FAULTS

    if as_json:
        fields = ("name", "area", "silent", "summary")
        print(json.dumps([{key: getattr(fault, key) for key in fields} for fault in FAULTS]))
        return
    width = max(len(fault.name) for fault in FAULTS)
    for area in dict.fromkeys(fault.area for fault in FAULTS):
        print(area)
        for fault in FAULTS:
            if fault.area == area:
                print(f"  {fault.name:{width}} {'*' if fault.silent else ' '} {fault.summary}")
    print("\n* silent: the compiler reports success, and only the results are wrong")
