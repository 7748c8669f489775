"""The private names of PyTorch that the frontend uses."""

import logging
import operator
import re
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import lru_cache, partial
from operator import attrgetter
from traceback import FrameSummary
from types import CodeType, FrameType
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch._C._dynamo.eval_frame import _debug_get_cache_entry_list, reset_code
from torch._decomp import decompositions
from torch._dispatch.python import enable_python_dispatcher
from torch._dynamo import convert_frame
from torch._dynamo.backends import common as backends
from torch._dynamo.exc import TensorifyScalarRestartAnalysis
from torch._dynamo.source import ConstantSource
from torch._dynamo.symbolic_convert import InstructionTranslator, InstructionTranslatorBase, TensorifyState
from torch._dynamo.utils import get_current_node
from torch._guards import TracingContext, detect_fake_mode
from torch._higher_order_ops.effects import has_effects
from torch._higher_order_ops.flex_attention import sdpa_dense
from torch._inductor import list_mode_options as inductor_modes
from torch._inductor import list_options as inductor_options
from torch._library.fake_class_registry import maybe_to_fake_obj
from torch._library.opaque_object import is_opaque_value
from torch._ops import HigherOrderOperator, OpOverload
from torch._prims_common import make_contiguous_strides_for, suggest_memory_format
from torch._subclasses.fake_impls import op_implementations_checks, op_implementations_dict
from torch._subclasses.fake_tensor import (
    FakeTensor,
    FakeTensorMode,
    in_kernel_invocation_manager,
    unset_fake_temporarily,
)
from torch.export import dynamic_shapes as shapes
from torch.fx.experimental import proxy_tensor
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv, rebind_unbacked, statically_known_true
from torch.nn.modules import module as modules
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import (
    TorchDispatchMode,
    _disable_current_modes,
    _get_current_dispatch_mode_stack,
    is_traceable_wrapper_subclass,
)
from torch.utils._sympy.printers import PythonPrinter

__all__ = [
    "FakeTensor",
    "FakeTensorMode",
    "HigherOrderOperator",
    "OpOverload",
    "TorchDispatchMode",
    "detect_fake_mode",
    "has_effects",
    "inductor_modes",
    "inductor_options",
    "is_traceable_wrapper_subclass",
    "make_contiguous_strides_for",
    "pytree",
    "rebind_unbacked",
    "suggest_memory_format",
    "unset_fake_temporarily",
]

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
_FIRST_FLOATS: WeakKeyDictionary[CodeType, dict[str, Any]] = WeakKeyDictionary()
_FIXED_FLOATS: set[str] = set()
_NOTING_BREAKS = threading.RLock()
_MODULE_CALL = torch.nn.Module._wrapped_call_impl.__code__


def python_source(expression: Any) -> str:
    """A sympy expression, or a symbolic number's, in the arithmetic that the IR reads."""
    return _printed(expression_of(expression) if isinstance(expression, SYMBOLIC) else expression)


def expression_of(number: Any) -> Any:
    return number.node.expr


@lru_cache(maxsize=4096, typed=True)
def _printed(expression: Any) -> str:
    return re.sub(r"\b(math\.|torch\._?sym_)", "", PythonPrinter().doprint(expression))


def is_sum_or_product(number: torch.SymFloat) -> bool:
    return number.node.expr.is_Add or number.node.expr.is_Mul


def new_fake_mode() -> FakeTensorMode:
    return FakeTensorMode(shape_env=ShapeEnv(), allow_non_fake_inputs=True)


def fake_twin(fake: FakeTensor) -> FakeTensor:
    """Another tensor in the same memory, made without any arithmetic on its sizes."""
    device = fake.device
    with _disable_current_modes(), in_kernel_invocation_manager(fake.fake_mode):
        return FakeTensor(fake.fake_mode, fake, device)


def forget_real_tensors(program: torch.export.ExportedProgram) -> None:
    """Drops the weak references that tracing left on the weights, for which `swap_tensors` would refuse them."""
    examples = (node.meta.get("val") for node in program.graph.nodes)
    for mode in {example.fake_mode for example in examples if isinstance(example, FakeTensor)}:
        mode.fake_tensor_converter.meta_converter.describer.lookup_tensor.clear()


def new_symbol(mode: FakeTensorMode, name: str, hint: int, low: int = 2, high: int | None = None) -> torch.SymInt:
    env, source = mode.shape_env, ConstantSource(name)
    assert env is not None
    symbol = env.create_symbol(hint, source, DimDynamic.DYNAMIC)
    # PyTorch divides bounds as floats when it solves for a symbol, so they must be exact in one.
    env.constrain_symbol_range(symbol, low, 2**52 if high is None else high)
    return env.create_symintnode(symbol, hint=hint, source=source)  # type: ignore[return-value]


def symbol_hints(mode: FakeTensorMode) -> dict[str, int]:
    values = mode.shape_env.backed_var_to_val if mode.shape_env else {}
    return {str(symbol): int(value) for symbol, value in values.items() if value.is_Integer}


def shape_guards(mode: FakeTensorMode) -> list[str]:
    """In the symbols that types have: one may have been replaced by an equal one since its guard was made."""
    env = mode.shape_env
    return [python_source(env.replace(guard.expr)) for guard in env.guards] if env else []


def export_guards(program: torch.export.ExportedProgram) -> Callable[..., None]:
    """Takes the flattened arguments, and raises AssertionError for sizes at which the graph may be wrong."""
    guards = getattr(program.module(), "_guards_fn", None) if program._guards_code else None
    return guards or (lambda *_: None)


def can_be_input(leaf: Any) -> bool:
    """Whether export takes it for an argument, or for a part of one."""
    return isinstance(leaf, torch.Tensor | int | float | str | torch.ScriptObject | None) or is_opaque_value(leaf)


def is_inferred(dim: Any) -> bool:
    """`Dim.AUTO` or `Dim.DYNAMIC`, with or without bounds."""
    return isinstance(dim, shapes._DimHint) and dim.type != shapes._DimHintType.STATIC


def must_stay_dynamic(dim: Any) -> bool:
    if isinstance(dim, shapes._DimHint):
        return dim.type == shapes._DimHintType.DYNAMIC
    return type(dim) is shapes.Dim and dim.max >= 2


def declared_axes(
    model: torch.nn.Module, args: Any, kwargs: Any, dynamic_shapes: Any, test: Callable[[Any], bool]
) -> list[tuple[Any, dict[int, Any]]]:
    """Each tensor argument, and by axis its `Dim`s that pass the test. Export reports a malformed declaration."""
    found = []

    def visit(path: Any, value: Any, declared: Any) -> None:
        if isinstance(value, torch.Tensor) and isinstance(declared, dict | tuple | list):
            pairs = declared.items() if isinstance(declared, dict) else enumerate(declared)
            found.append((value, {axis: dim for axis, dim in pairs if test(dim)}))

    if isinstance(dynamic_shapes, dict | tuple | list) and dynamic_shapes:
        with suppress(torch._dynamo.exc.UserError, TypeError, ValueError):
            named = shapes._combine_args(model, args, kwargs)
            given = named if isinstance(dynamic_shapes, dict) else type(dynamic_shapes)(named.values())
            shapes._tree_map_with_path(visit, given, dynamic_shapes, tree_name="inputs")
    return found


def picklable_shapes(dynamic_shapes: Any) -> Any:
    """A derived size such as `2 * n + 1` holds a lambda, and gets an equal function that pickles."""

    def linear(dim: Any) -> Any:
        return shapes._DerivedDim(dim.__name__, dim.root, partial(_linear, dim.fn(1) - dim.fn(0), dim.fn(0)))

    return pytree.tree_map_only(shapes._DerivedDim, linear, dynamic_shapes)


def _linear(factor: int, offset: int, size: Any) -> Any:
    return factor * size + offset


@contextmanager
def faking(mode: FakeTensorMode, *, symbolic: bool) -> Iterator[None]:
    """Runs ops on fake tensors. Without symbols, composite ops decompose exactly as in eager."""
    fresh = mode.shape_env.ignore_fresh_unbacked_symbols() if mode.shape_env else nullcontext()
    allowed, mode.allow_non_fake_inputs = mode.allow_non_fake_inputs, True
    mode.epoch += 1  # Forgets the data-dependent sizes of an earlier trace.
    try:
        with fresh, mode, enable_python_dispatcher() if symbolic else nullcontext():
            yield
    finally:
        mode.allow_non_fake_inputs = allowed


@contextmanager
def as_if_exporting() -> Iterator[None]:
    """Libraries ask `torch.compiler.is_compiling()` and `is_exporting()` before they branch on a tensor's values."""
    with _replaced(torch.compiler, "_is_compiling_flag", True), _replaced(torch.compiler, "_is_exporting_flag", True):
        yield


def called_module(frame: FrameType) -> torch.nn.Module | None:
    """The module whose call this frame is, if it is one."""
    return frame.f_locals["self"] if frame.f_code is _MODULE_CALL else None


@contextmanager
def quiet_fakes() -> Iterator[None]:
    """A fake op logs its traceback before it raises."""
    logger, drop = logging.getLogger(FakeTensor.__module__), logging.Filter("nothing")
    logger.addFilter(drop)
    try:
        yield
    finally:
        logger.removeFilter(drop)


def without_guards(mode: FakeTensorMode) -> AbstractContextManager[Any]:
    return mode.shape_env.suppress_guards() if mode.shape_env else nullcontext()


def is_known_to_hold(condition: Any) -> bool:
    """Whether it needs no guard."""
    return statically_known_true(condition)


def wrap_fake_kernel(op: OpOverload, wrapper: Callable[..., Any]) -> None:
    """From now on, fake tensors call `wrapper(kernel, mode, op, *args, **kwargs)` for the op."""
    kernel = op_implementations_dict.get(op, lambda *_: NotImplemented)
    # Not in that table, from which `run_decompositions` drops entries.
    op_implementations_checks.insert(0, (partial(operator.is_, op), partial(wrapper, kernel)))


def wrap_decomposition(op: OpOverload, wrapper: Callable[..., Any]) -> None:
    """From now on, tracing calls `wrapper(decomposition, *args, **kwargs)` in the op's place. Eager does not."""
    for key in (torch._C.DispatchKey.Autograd, torch._C.DispatchKey.CompositeImplicitAutograd):
        op.py_kernels[key] = partial(wrapper, op.py_kernels[key])
    op._dispatch_cache.clear()


def target_that_dynamo_predicts() -> Any:
    """What Dynamo is running on fake tensors in this thread, for an example of a node's result; None if nothing."""
    return getattr(get_current_node(), "target", None)


@contextmanager
def _python_kernels(op: OpOverload, kernels: dict[Any, Callable[..., Any] | None]) -> Iterator[None]:
    before = dict(op.py_kernels)

    def install(table: dict[Any, Any]) -> None:
        op.py_kernels = {key: kernel for key, kernel in table.items() if kernel is not None}
        op._dispatch_cache.clear()

    try:
        install(before | kernels)
        yield
    finally:
        install(before)


def decomposed_by(op: OpOverload, decomposition: Callable[..., Any] | None) -> AbstractContextManager[None]:
    """Replaces, or with None removes, what tracing runs in the op's place, if there is such a thing."""
    keys = (torch._C.DispatchKey.Autograd, torch._C.DispatchKey.CompositeImplicitAutograd)
    return _python_kernels(op, {key: decomposition for key in keys if key in op.py_kernels})


def predicted_by(op: OpOverload, meta: Callable[..., Any]) -> AbstractContextManager[None]:
    """Has tracing predict the op's result with this function, which may be given symbolic sizes."""
    return _python_kernels(op, {torch._C.DispatchKey.Meta: meta})


@contextmanager
def lstm_in_steps() -> Iterator[None]:
    """Tracing may pick PyTorch's fused layer, whose workspace it mispredicts, and which makes none without autograd."""
    fused, decompositions.mkldnn_one_layer_lstm = decompositions.mkldnn_one_layer_lstm, decompositions.one_layer_lstm
    try:
        yield
    finally:
        decompositions.mkldnn_one_layer_lstm = fused


def dense_flex_attention(query: Any, key: Any, value: Any, *rest: Any) -> Any:
    """What eager runs for `flex_attention`, in ordinary ops."""
    if torch.is_autocast_enabled("cpu"):
        narrow = torch.get_autocast_dtype("cpu")
        query, key, value = (x if x.dtype == torch.float64 else x.to(narrow) for x in (query, key, value))
    with torch.autocast("cpu", enabled=False):
        return sdpa_dense(query, key, value, *rest)


def is_encoder_layer_with_padding(node: torch.fx.Node) -> bool:
    """Whether it is a whole `TransformerEncoderLayer`, whose last argument but one is a mask of padding alone."""
    return node.target is torch._transformer_encoder_layer_fwd and bool(node.args[-1] == 1)


def is_self_attention_with_padding(node: torch.fx.Node) -> bool:
    """Likewise for a whole `MultiheadAttention`."""
    is_whole = node.target is torch._native_multi_head_attention and len(node.args) == 13
    return is_whole and bool(node.args[-1] == 1) and node.args[0] is node.args[1] is node.args[2]


def storage_key(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage()._cdata


def lazy_view(value: Any) -> Callable[[torch.Tensor], torch.Tensor] | None:
    """For a lazy conjugate or negation, the view that makes it of a plain tensor."""
    if not isinstance(value, torch.Tensor) or not (value.is_conj() or value.is_neg()):
        return None
    conjugates, negates = value.is_conj(), value.is_neg()

    def view(tensor: torch.Tensor) -> torch.Tensor:
        tensor = tensor.conj() if conjugates else tensor
        return torch._neg_view(tensor) if negates else tensor

    return view


def has_storage(tensor: torch.Tensor) -> bool:
    is_wrapper = torch._C._functorch.is_functorch_wrapped_tensor(tensor) or is_subclass(tensor)
    return tensor.layout == torch.strided and not (tensor.is_nested or is_wrapper)


def is_subclass(value: Any) -> bool:
    """Whether a real tensor's class redefines its ops."""
    real = isinstance(value, torch.Tensor) and not isinstance(value, FakeTensor)
    return real and torch._C._dispatch_keys(value).has(torch._C.DispatchKey.Python)


def records_gradient(tensor: torch.Tensor) -> bool:
    # A view made under no_grad says that it requires one, but has no way back.
    try:
        return tensor.requires_grad and (tensor.grad_fn is not None or not tensor._is_view())
    except RuntimeError:  # Once such a view is written, it refuses the question.
        return False


def base_of(tensor: torch.Tensor) -> torch.Tensor:
    """The tensor that autograd knows this one to be a view of, or else itself."""
    return tensor if tensor._base is None else tensor._base


def schema_arguments(op: OpOverload) -> Sequence[Any]:
    return op._schema.arguments


def is_mutable(op: OpOverload) -> bool:
    return op._schema.is_mutable


def schema_returns(op: OpOverload) -> Sequence[Any]:
    return op._schema.returns


def module_registry(module: torch.nn.Module, name: str) -> dict[str, Any] | None:
    """The dictionary in which a module keeps its attribute of that name."""
    places = (module._parameters, module._buffers, module._modules, vars(module))
    return next((place for place in places if name in place), None)


def dynamo_fake(value: Any, node: torch.fx.Node, mode: FakeTensorMode) -> Any:
    """The stand-in, with Dynamo's symbols, for an input of the graph that Dynamo is compiling."""
    if isinstance(value, torch.ScriptObject):
        return maybe_to_fake_obj(mode, value)
    if not isinstance(value, torch.Tensor):
        return node.meta.get("example_value", value)
    tracing = TracingContext.try_get()
    context = tracing.tensor_to_context.get(value) if tracing else None
    if context is None:
        return mode.from_tensor(value, static_shapes=True)
    return mode.from_tensor(value, symbolic_context=context, source=context.tensor_source, trace=False)


def guarded_item(tensor: Any) -> int | None:
    """Dynamo knows the number in an integer input without axes, until that is written. Reading it adds a guard."""
    number = getattr(tensor, "_item_memo", None)
    is_known = isinstance(number, torch.SymInt) and number.node.hint is not None
    return int(number) if is_known and tensor._item_memo_vc == tensor._version else None  # type: ignore[arg-type]


def dynamo_is_weight(value: Any, node: torch.fx.Node) -> bool:
    return isinstance(value, torch.nn.Parameter) or "_dynamo_static_input_type" in node.meta.get("tensor_dict", ())


def dynamo_name(node: torch.fx.Node) -> str:
    """`fc.weight` for the input that Dynamo reads from `L['self']._modules['fc']._parameters['weight']`."""
    source = getattr(node.meta.get("grapharg"), "source", None)
    if source is None:
        return node.name
    path = re.sub(r"(^[LG]|\._modules|\._parameters|\._buffers)\['([^']*)'\]", r".\2", source.name)
    return path.removeprefix(".").removeprefix("self.")


def fix_float_attributes(graph: torch.fx.GraphModule) -> None:
    """With `dynamic=True`, Dynamo makes an input of each float attribute, such as a norm's eps. That costs time in
    every call, and keeps equal layers apart. This has it trace again with those fixed that it has not seen change.

    No supported way does so: `specialize_float` is global, is read before a back end runs, and fixes changing ones too.
    """
    if torch._dynamo.config.assume_static_by_default or TracingContext.try_get() is None:
        return
    first_values, fixed = _FIRST_FLOATS.setdefault(InstructionTranslator.current_tx().f_code, {}), []
    for node in graph.graph.find_nodes(op="placeholder"):
        number = getattr(node.meta.get("example_value"), "item_memo", None)
        if isinstance(number, torch.SymFloat) and "." in (name := dynamo_name(node)):
            symbol, value = str(number.node._expr), number.node.hint
            if first_values.setdefault(name, value) == value and not TensorifyState.should_specialize(symbol):
                fixed.append(symbol)
    if fixed:
        _FIXED_FLOATS.update(fixed)
        TensorifyState.force_specializations.update(fixed)
        raise TensorifyScalarRestartAnalysis
    # Dynamo would go on fixing them in every later graph.
    TensorifyState.force_specializations -= _FIXED_FLOATS
    _FIXED_FLOATS.clear()


def dynamo_modules() -> list[torch.nn.Module]:
    """The modules that Dynamo met in the frame that it is compiling."""
    if TracingContext.try_get() is None:
        return []
    tracked = InstructionTranslator.current_tx().output.side_effects.keepalive
    return [value for value in tracked if isinstance(value, torch.nn.Module)]


def aot_autograd(*, fw_compiler: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """PyTorch's, but the backward graph may not overwrite saved tensors. Where it may, `retain_graph` is refused."""

    def compile_forward(*args: Any) -> Any:
        tracing = TracingContext.try_get()
        if tracing and tracing.fw_metadata and tracing.fw_metadata.bw_donated_idxs:
            tracing.fw_metadata.bw_donated_idxs.clear()  # In place: the running function holds the same list.
        return fw_compiler(*args)

    return backends.aot_autograd(fw_compiler=compile_forward, **options)


def aot_weight_indices() -> set[int]:
    tracing = TracingContext.try_get()
    return set(tracing.fw_metadata.static_input_indices) if tracing and tracing.fw_metadata else set()


def boxed(run: Callable[..., Any]) -> Callable[[list[Any]], Any]:
    """AOTAutograd's calling convention: one list, which the callee may empty."""

    def call(args: list[Any]) -> Any:
        return run(*args)

    call._boxed_call = True  # type: ignore[attr-defined]
    return call


def has_symbols(module: torch.fx.GraphModule) -> bool:
    """Whether a size that depends on data arises anywhere in the graph."""
    graphs = (part.graph for part in module.modules() if isinstance(part, torch.fx.GraphModule))
    return any(node.meta.get("unbacked_bindings") for graph in graphs for node in graph.nodes)


def has_hint(number: Any) -> bool:
    """Whether it is an integer that had a value when it was traced, unlike one that depends on data."""
    return number.node.hint is not None if isinstance(number, torch.SymInt) else isinstance(number, int)


def hint_of(number: Any) -> int:
    """The value that a size had when it was traced."""
    if not isinstance(number, torch.SymInt):
        return number
    return 2 if number.node.hint is None else int(number.node.hint)


def children_of(module: torch.nn.Module) -> dict[str, torch.nn.Module | None]:
    return module._modules


ALWAYS_READ = ("forward", "_forward_pre_hooks", "_forward_hooks", "_modules", "_parameters", "_buffers")
"""The attributes of a module that count even if a trace is not seen to read them."""
NEVER_MATTERS = frozenset({"_backward_hooks", "_backward_pre_hooks", "_compiled_call_impl", "__class__"})


def global_hooks() -> tuple[dict[int, Any], ...]:
    return modules._global_forward_pre_hooks, modules._global_forward_hooks


def calls_only_forward(module: torch.nn.Module) -> bool:
    own_calls = [base for base in type(module).__mro__ if "__call__" in vars(base) and base is not torch.nn.Module]
    return not any((module._forward_pre_hooks, module._forward_hooks, *global_hooks(), own_calls))


def has_skipped_hooks(module: torch.nn.Module) -> bool:
    """Export runs the graph of a `GraphModule`, and none of its hooks. Its own only check the arguments."""
    registries = (module._forward_pre_hooks, module._forward_hooks, *global_hooks())
    hooks = (hook for registry in registries for hook in registry.values())
    is_graph = isinstance(module, torch.fx.GraphModule)
    return is_graph and any(not str(getattr(hook, "__module__", "")).startswith("torch.export") for hook in hooks)


class Unhooked(torch.nn.Module):
    """A module that the user's program does not have, and that global hooks must not see."""

    def _call_impl(self, *args: Any, **kwargs: Any) -> Any:
        return self.forward(*args, **kwargs)


@contextmanager
def around_forward(model: torch.nn.Module, around: Callable[..., Any]) -> Iterator[None]:
    """Has export call `around(forward, args, kwargs)` with its fake arguments, where it would call the model.

    Export wraps the model in a module of its own. This keeps global hooks from that, and leaves assigned buffers to
    `around`.
    """
    call, users_hooks = torch.nn.Module._call_impl, set(modules._global_buffer_registration_hooks)

    def intercept(module: torch.nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        if module._modules.get("_export_root") is not model:
            return call(module, *args, **kwargs)
        torch.nn.Module._call_impl = call  # type: ignore[method-assign]
        for key in modules._global_buffer_registration_hooks.keys() - users_hooks:
            del modules._global_buffer_registration_hooks[key]
        return around(module.forward, args, kwargs)

    try:
        torch.nn.Module._call_impl = intercept  # type: ignore[method-assign, assignment]
        yield
    finally:
        torch.nn.Module._call_impl = call  # type: ignore[method-assign]


@contextmanager
def _replaced(owner: Any, name: str, new: Any) -> Iterator[None]:
    old = vars(owner)[name]
    try:
        setattr(owner, name, new)
        yield
    finally:
        setattr(owner, name, old)


def without_noted_formats() -> AbstractContextManager[None]:
    """Export notes each result's memory format. That takes time, and adds a guard that none of its sizes is 1."""
    plain = partial(proxy_tensor._extract_tensor_metadata, include_contiguity=False)
    return _replaced(proxy_tensor, "_extract_tensor_metadata", plain)


def _wrapped(owner: type, name: str, wrapper: Callable[..., Any]) -> AbstractContextManager[None]:
    """Has the method call `wrapper(method, self, ...)`."""
    method = vars(owner)[name]
    return _replaced(owner, name, lambda *args, **kwargs: wrapper(method, *args, **kwargs))


_plain_attribute = _diverted_attribute = torch.fx._symbolic_trace._orig_module_getattr


def _module_attribute(module: torch.nn.Module, name: str) -> Any:
    """Dynamo reads this in a branch of `torch.cond`, and would look for a closure's cells in another function."""
    if torch.compiler.is_dynamo_compiling():
        return _plain_attribute(module, name)
    return _diverted_attribute(module, name)


@contextmanager
def diverting_modules(
    applies: Callable[[], bool],
    guarded: Callable[[torch.nn.Module, Callable[[], Any]], Any],
    real: Callable[[str, Any], Any],
) -> Iterator[None]:
    """Where it `applies`, a module is called or read after `guarded(module, action)` lets it, and unseen by export.

    Export's tracer takes over the calls and attributes of all modules, in every thread. It does not say whose attribute
    was read, so the reader gets `real(name, value)`. PyTorch has no supported way to keep a trace to its thread.
    """

    def attribute(method: Any, module: Any, name: str) -> Any:
        return guarded(module, partial(method, module, name)) if applies() else method(module, name)

    def members(method: Any, module: Any, *args: Any, **kwargs: Any) -> Any:
        found = method(module, *args, **kwargs)
        return iter(guarded(module, partial(list, found))) if applies() else found

    def traced_attribute(method: Any, tracer: Any, name: str, value: Any, cache: Any) -> Any:
        return real(name, value) if applies() else method(tracer, name, value, cache)

    def traced_call(method: Any, tracer: Any, module: Any, forward: Any, args: Any, kwargs: Any) -> Any:
        if not applies():
            return method(tracer, module, forward, args, kwargs)
        guarded(module, lambda: None)
        return forward(*args, **kwargs)

    with (
        _replaced(sys.modules[__name__], "_diverted_attribute", partial(attribute, _diverted_attribute)),
        _replaced(torch.nn.Module, "__getattr__", _module_attribute),
        _wrapped(torch.nn.Module, "_named_members", members),
        _wrapped(proxy_tensor._ModuleStackTracer, "getattr", traced_attribute),
        _wrapped(proxy_tensor._ModuleStackTracer, "call_module", traced_call),
    ):
        yield


def is_replaced_by_export(owner: type | None, name: str) -> bool:
    return owner is torch.nn.Module and name in ("__call__", "__getattr__", "_call_impl", "_named_members")


def enters_dual_level(graph: torch.fx.GraphModule) -> bool:
    return any(getattr(node.target, "__name__", "") == "_enter_dual_level" for node in graph.graph.nodes)


def starts_dynamo(code: CodeType) -> bool:
    """Whether it is that of a function which `torch.compile` returned."""
    return code.co_name == "compile_wrapper" and code.co_filename == torch._dynamo.eval_frame.__file__


def is_torch_compiled(value: Any) -> bool:
    """Whether `torch.compile` returned it, or it is a module that was compiled in place."""
    ways = (value, getattr(value, "forward", None), getattr(value, "_compiled_call_impl", None))
    return any(hasattr(way, "get_compiler_config") for way in ways)


Break = tuple[str, Sequence[FrameSummary]]
"""Why Dynamo stopped tracing, and the model's stack there."""


def break_after(graph: torch.fx.GraphModule) -> Break | None:
    """The graph break that ended a graph of Dynamo's."""
    why = getattr(graph, "compile_subgraph_reason", None)
    if why is None or not why.graph_break:
        return None
    worded = {"generic_jump": "Data-dependent branching", "step_unsupported": "Dynamo cannot trace what follows"}
    return worded.get(why.reason.partition(" ")[0], why.reason.partition("\n")[0]), why.user_stack


def is_inner_frame() -> bool:
    """Whether the function that Dynamo is compiling returns to another inside `torch.compile`, as after a break."""
    if TracingContext.try_get() is None:
        return False
    resumed, callers = "torch_dynamo_resume_in", 0
    for frame, _ in traceback.walk_stack(None):
        module, name = frame.f_globals.get("__name__", ""), frame.f_code.co_name
        if (module, name) == ("torch._dynamo.eval_frame", "compile_wrapper"):
            break
        if module == convert_frame.__name__:
            callers = 0  # Those so far are the compiler's own.
        elif not module.startswith("torch._dynamo.") and not name.startswith(resumed):
            callers += name not in ("_call_impl", "_wrapped_call_impl")
    # The rest of a function is called by its beginning.
    return callers > InstructionTranslator.current_tx().f_code.co_name.startswith(resumed)


@contextmanager
def noting_breaks(note: Callable[[Break], None]) -> Iterator[None]:
    """Notes the graph breaks that Dynamo meets in this thread.

    It keeps no record of one that gave no graph, so it is made to trace again the functions that have none.
    `torch._dynamo.explain` would drop every compiled graph of the process.
    """
    thread = threading.get_ident()

    def logged(method: Any, translator: Any, code_options: Any, reason: str, exc: Any) -> None:
        if threading.get_ident() == thread:
            skipped = "; the whole function runs eagerly" * getattr(exc, "skip_frame", False)
            note((str(exc).partition("\n")[0] + skipped, getattr(exc, "real_stack", None) or ()))
        method(translator, code_options, reason, exc)

    with convert_frame.compile_lock:
        for code in filter(None, [reference() for reference in convert_frame.input_codes.seen]):
            names = (name for entry in _debug_get_cache_entry_list(code) for name in entry.code.co_names)
            if not any(name.startswith("__compiled_fn") for name in names):
                reset_code(code)
    with _NOTING_BREAKS, _wrapped(InstructionTranslatorBase, "log_graph_break", logged):
        yield


def traced_graph() -> torch.fx.Graph:
    """The graph that export is recording."""
    return proxy_tensor.get_proxy_mode().tracer.graph  # type: ignore[union-attr]


def traced_node(tensor: torch.Tensor) -> torch.fx.Node | None:
    slot = proxy_tensor.get_proxy_slot(tensor, proxy_tensor.get_proxy_mode().tracer, None)  # type: ignore[union-attr]
    return None if slot is None else slot.proxy.node


def traced_constant(node: torch.fx.Node) -> Any:
    """What a `get_attr` node of that graph reads."""
    return attrgetter(str(node.target))(proxy_tensor.get_proxy_mode().tracer.root)  # type: ignore[union-attr]


@contextmanager
def outside_trace() -> Iterator[None]:
    with torch._C.DisableTorchFunction(), _disable_current_modes():
        yield


@contextmanager
def without_function_modes(kind: type) -> Iterator[None]:
    """Takes this thread's `TorchFunctionMode`s of that class off its stack for a while."""

    def install(stack: Sequence[Any]) -> None:
        for _ in torch.overrides._get_current_function_mode_stack():
            torch.overrides._pop_mode()
        for mode in stack:
            torch.overrides._push_mode(mode)

    before = torch.overrides._get_current_function_mode_stack()
    try:
        install([mode for mode in before if not isinstance(mode, kind)])
        yield
    finally:
        install(before)


def active_modes() -> list[Any]:
    """This thread's `TorchFunctionMode`s and `TorchDispatchMode`s."""
    return [*torch.overrides._get_current_function_mode_stack(), *_get_current_dispatch_mode_stack()]


def parameters_and_buffers(module: torch.nn.Module) -> tuple[dict[str, Any], ...]:
    return module._parameters, module._buffers


def record_lines_of(code: CodeType) -> None:
    """Export notes source lines only in functions called `forward`, and in these."""
    torch.fx.proxy._STACK_TRACE_ANCHORS.add((code.co_filename, code.co_name))


def range_of(size: Any) -> Any:
    """Something that is equal for two sizes that may take the same values."""
    return size.node.shape_env.bound_sympy(size.node.expr) if isinstance(size, torch.SymInt) else size
