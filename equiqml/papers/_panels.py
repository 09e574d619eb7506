"""One or both panels of Figure 3, in one folder."""

import logging
from pathlib import Path
from typing import Any

from equiqml.papers._folder import claim_folder
from equiqml.papers.figure3._reproduce import panel_files, reproduce_figure3
from equiqml.papers.figure3._settings import ARCHITECTURES


def reproduce_panels(
    architecture: str | None, out: Path | None, **options: Any
) -> tuple[str, dict[str, Any]]:
    """The text and the JSON of one panel or, by default, of both. `options` go to each."""
    variant = "" if options["regularise"] else "-no-regulariser"
    variant += f"-from-{options['first_seed']}" if options["first_seed"] else ""
    out = out or Path("figure3", options["mode"] + variant)
    chosen = list(ARCHITECTURES) if architecture is None else [architecture]
    for name in chosen[1:]:  # before the first panel is trained
        claim_folder(out, panel_files(name), options["force"])
    results = {name: reproduce_figure3(name, out=out, **options) for name in chosen}
    others = [file for name in ARCHITECTURES if name not in chosen for file in panel_files(name)]
    if kept := ", ".join(name for name in others if (out / name).exists()):
        logging.getLogger("equiqml").info(
            "Kept the other panel in %s, which is from an earlier run: %s.", out, kept
        )
    panels = {name: result.to_dict() for name, result in results.items()}
    summary = panels[chosen[0]]
    if architecture is None:
        summary = {key: {name: one[key] for name, one in panels.items()} for key in summary}
    return "\n\n".join([*map(str, results.values()), f"Tables and plots are in {out}"]), summary
