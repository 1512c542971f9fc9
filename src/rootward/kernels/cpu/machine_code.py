"""Compiles LLVM IR for this processor, and caches the machine code on disk."""

import hashlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from llvmlite import binding
from numba import config
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from rootward.compiling import CACHE_ROOT


@cache
def _compiler() -> tuple[Any, Any, str]:
    """LLVM's target machine and its loader, for Numba's processor, and a name for that target."""
    triple, processor, features = cpu_target.target_context.codegen().magic_tuple()
    target = binding.Target.from_triple(triple)
    relocation = {"x86": "static", "ppc": "pic"}.get(target.name[:3], "default")
    machine = target.create_target_machine(processor, features, 2, relocation, jit=True)
    empty = binding.parse_assembly("")
    empty.triple = machine.triple
    loader = binding.create_mcjit_compiler(empty, machine, config.USE_LLVMLITE_MEMORY_MANAGER)
    return machine, loader, f"{triple} {processor} {features} {binding.llvm_version_info}"


def _compile(source: str) -> bytes:
    machine, module = _compiler()[0], binding.parse_assembly(source)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    passes = binding.create_new_module_pass_manager()
    passes.add_sroa_pass()  # variables become registers
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.add_loop_rotate_pass()
    passes.add_aggressive_dce_pass()
    passes.run(module, binding.create_pass_builder(machine, binding.PipelineTuningOptions(1)))
    return bytes(machine.emit_object(module))


@global_compiler_lock  # type: ignore[untyped-decorator]
def load_kernel(source: str) -> int:
    """The kernel's address. The cache goes by the whole source, so an entry is never stale."""
    _, loader, target = _compiler()
    name = f"rootward_{hashlib.sha256((target + source).encode()).hexdigest()[:32]}"
    if address := loader.get_function_address(name):
        return int(address)
    path = CACHE_ROOT / "native" / f"{name}.o"
    if (code := _read(path)) is None:
        code = _compile(source.replace("@kernel", f"@{name}"))
        _keep(path, code)
    loader.add_object_file(binding.ObjectFileRef.from_data(code))
    loader.finalize_object()
    return int(loader.get_function_address(name))


def _read(path: Path) -> bytes | None:
    """A cached kernel, unless it is absent or fails its checksum."""
    with suppress(OSError):
        content = path.read_bytes()
        if hashlib.sha256(content[32:]).digest() == content[:32]:
            return content[32:]
    return None


def _keep(path: Path, code: bytes) -> None:
    with suppress(OSError):  # no folder can be written, as in many containers
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(hashlib.sha256(code).digest() + code)
