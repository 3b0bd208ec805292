"""An import contract that takes the agents from the registry, so that no second list names them."""

from grimp import ImportGraph
from importlinter import Contract, ContractCheck, output

from ctxwatch.clients import REGISTRY


class OnlyThroughRegistry(Contract):
    """Nothing outside a client's folder imports from it, not even another client."""

    def check(self, graph: ImportGraph, verbose: bool) -> ContractCheck:
        imports = []
        for folder in sorted({place.partition(":")[0] for place in REGISTRY.values()}):
            if inside := graph.find_descendants(folder):
                inside |= {folder}
                imports += [
                    f"{importer} -> {module}"
                    for module in sorted(inside)
                    for importer in graph.find_modules_that_directly_import(module) - inside
                ]
        return ContractCheck(kept=not imports, metadata={"imports": imports})

    def render_broken_contract(self, check: ContractCheck) -> None:
        for line in check.metadata["imports"]:
            output.print_error(line)
