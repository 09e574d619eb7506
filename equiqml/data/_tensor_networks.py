"""quimb's and TeNPy's matrix-product states, read by the names of their indices."""

from itertools import pairwise
from typing import Any

import numpy as np

from equiqml.data._rows import RowError, detached


def named_tensors(row: int, state: Any) -> Any:
    """Arrays (left, physical, right) of either library's object. Anything else as it is."""
    if hasattr(state, "get_B"):
        return _of_tenpy(row, state)
    return _of_quimb(row, state) if hasattr(state, "site_ind") else state


def _of_tenpy(row: int, state: Any) -> list[np.ndarray]:
    if state.bc != "finite":
        raise RowError("tensors", row, f"has bc={state.bc!r}, but only a finite chain is a state.")
    form = None if None in state.form else "B"
    tensors = []
    for wire, site in enumerate(state.sites):
        tensor = state.get_B(wire, form)
        if tensor.rank != 3:
            raise RowError("tensors", row, f"has the legs {tensor.get_leg_labels()}, not one spin.")
        # A conserved charge reorders a site's states. Spin up, or else the empty site, is |0⟩.
        first = site.state_labels.get("up", site.perm.argmin())
        order = np.roll(np.arange(site.dim), -first)
        tensors.append(tensor.transpose(["vL", "p", "vR"]).to_ndarray()[:, order])
    return tensors


def _of_quimb(row: int, state: Any) -> list[np.ndarray]:
    sites = [state[state.site_tag(site)] for site in state.gen_sites_present()]
    if any(isinstance(site, tuple) for site in sites):
        raise RowError("tensors", row, "has several tensors on a site. Contract them first.")
    bonds = [(), *(tuple(a.bonds(b)) for a, b in pairwise(sites)), ()]
    tensors = []
    for wire, (name, site) in enumerate(zip(state.gen_sites_present(), sites, strict=True)):
        axes = bonds[wire], (state.site_ind(name),), bonds[wire + 1]
        if set(site.inds) != set(order := sum(axes, ())):
            fault = f"has the indices {site.inds} on wire {wire}, but only open chains are read."
            raise RowError("tensors", row, fault)
        shape = [site.inds_size(indices) for indices in axes]
        tensors.append(np.reshape(detached(site.transpose(*order).data), shape))
    return [tensors[0] * 10.0**state.exponent, *tensors[1:]]
