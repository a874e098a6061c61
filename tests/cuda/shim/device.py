"""A PyTorch device whose tensors lie in host memory, but keep a GPU's rules. It refuses to mix
devices or to use a tensor on a stream that has not waited for it, and counts the host's waits."""

import contextlib
import itertools
import threading
import types

import torch
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

NAME = "shim"
aten = torch.ops.aten
_WAITING = {aten._local_scalar_dense, aten.nonzero, aten.equal, aten._unique2, aten.masked_select}
_TAKING_HOST_INDICES = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
_COMPOSITE = torch.DispatchKey.CompositeImplicitAutograd
_library, _fallbacks = torch.library.Library("aten", "IMPL"), torch.library.Library("_", "IMPL")
_thread, _numbers = threading.local(), itertools.count()

state = types.SimpleNamespace(
    waits=[], chosen=[], free_bytes=1 << 40, pooled_bytes=0, refuses=lambda shape: False
)


class Stream:
    def __init__(self, device=None):
        self.cuda_stream, self.clock = next(_numbers), {}

    def record_event(self):
        return dict(self.clock)

    def wait_event(self, event):
        self.clock.update({s: max(time, self.clock.get(s, 0)) for s, time in event.items()})

    def wait_stream(self, other):
        self.wait_event(other.record_event())


class Module:
    """What `torch.cuda` is for a GPU."""

    Stream, _default = Stream, Stream()

    def current_stream(self, device=None):
        return getattr(_thread, "stream", self._default)

    @contextlib.contextmanager
    def stream(self, stream):
        before, _thread.stream = self.current_stream(), stream
        try:
            yield
        finally:
            _thread.stream = before

    def set_device(self, device):
        state.chosen.append((threading.current_thread().name, device))

    def is_current_stream_capturing(self):
        return False

    def mem_get_info(self, device):
        return state.free_bytes, 1 << 40

    def memory_reserved(self, device):
        return state.pooled_bytes

    def get_rng_state(self, device=None):
        return torch.get_rng_state()

    def set_rng_state(self, saved, device=None):
        torch.set_rng_state(saved)

    def get_amp_supported_dtype(self):
        return [torch.bfloat16, torch.float16]

    is_available = is_initialized = device_count = staticmethod(lambda: 1)
    current_device = memory_allocated = _is_in_bad_fork = manual_seed_all = staticmethod(
        lambda *_: 0
    )


module = Module()


class OnDevice(torch.Tensor):
    @staticmethod
    def __new__(cls, inner):
        made = cls._make_wrapper_subclass(
            cls,
            inner.shape,
            inner.stride(),
            inner.storage_offset(),
            dtype=inner.dtype,
            device=torch.device(NAME, 0),
        )
        made.inner = inner
        if not hasattr(inner.untyped_storage(), "owners"):
            inner.untyped_storage().owners = {module.current_stream()}
            made._mark_written()
        return made

    is_cuda = True  # so that eager calls go round the dispatcher, as a GPU's do
    __torch_function__ = torch._C._disabled_torch_function_impl

    def _mark_written(self):
        stream = module.current_stream()
        stream.clock[stream] = stream.clock.get(stream, 0) + 1
        self.inner.untyped_storage().written = stream, stream.clock[stream]

    def used(self):
        storage, stream = self.inner.untyped_storage(), module.current_stream()
        writer, time = storage.written
        assert stream.clock.get(writer, 0) >= time, "this stream has not waited for the tensor"
        assert stream in storage.owners, "the allocator does not know that this stream uses it"
        return self.inner

    def record_stream(self, stream):
        self.inner.untyped_storage().owners.add(stream)

    def data_ptr(self):
        return self.inner.data_ptr()

    def tolist(self):
        return self.cpu().tolist()

    def __deepcopy__(self, memo):
        twin = self.detach().clone()
        is_parameter = isinstance(self, torch.nn.Parameter)
        return torch.nn.Parameter(twin, self.requires_grad) if is_parameter else twin

    def __coerce_same_metadata_as_tangent__(self, metadata, expected_type=None):
        return self

    def __repr__(self):
        return f"OnDevice({self.inner})"

    @classmethod
    def __torch_dispatch__(cls, op, _, args=(), kwargs=None):
        kwargs, packet = kwargs or {}, op.overloadpacket
        if op.namespace == "edgewise":
            return op._op_dk(torch.DispatchKey.CUDA, *args)
        if packet is aten.copy_:
            return _copy(*args, **kwargs)
        if op.has_kernel_for_dispatch_key(_COMPOSITE):  # these get here only in inference mode
            return op._op_dk(_COMPOSITE, *args, **kwargs)
        if packet in _WAITING:
            state.waits.append(op)
        for value in tree_leaves((args, kwargs)):
            if isinstance(value, torch.Tensor) and value.is_cpu and value.dim():
                assert packet in _TAKING_HOST_INDICES, f"{op} mixes devices"
                assert value is not args[0], f"{op} indexes the host by a device's tensor"
                state.waits.append(op)
        inner_args, inner_kwargs = tree_map_only(cls, cls.used, (args, kwargs))
        if (target := kwargs.get("device")) is not None and target.type != NAME:
            state.waits += [op] * (packet is aten._to_copy)
            return op(*inner_args, **inner_kwargs)
        out = op(*inner_args, **inner_kwargs | ({"device": "cpu"} if target else {}))
        if op._schema.is_mutable and isinstance(args[0], cls):
            args[0]._mark_written()
        return return_and_correct_aliasing(op, args, kwargs, tree_map_only(torch.Tensor, cls, out))


def _copy(to, source, non_blocking=False):
    is_pinned = source.is_cpu and hasattr(source.untyped_storage(), "is_staging")
    if to.is_cpu or (source.is_cpu and not (is_pinned and non_blocking)):
        state.waits.append(aten.copy_)
    (to if to.is_cpu else to.used()).copy_(source if source.is_cpu else source.used())
    if not to.is_cpu:
        to._mark_written()
    return to


def pinned(shape, dtype):
    tensor = torch.empty(shape, dtype=dtype)
    tensor.untyped_storage().is_staging = True
    return tensor


def _factory(op):
    def make(*args, **kwargs):
        if op.overloadpacket is not aten.arange and state.refuses(tuple(args[0])):
            raise torch.OutOfMemoryError("out of memory")
        made = op(*args, **kwargs | {"device": "cpu"})
        if op.overloadpacket is not aten.arange:  # so that what a kernel leaves unwritten shows
            made.untyped_storage().fill_(0xFF)
        return OnDevice(made)

    return make


def _narrowed_linear(*operands):
    dtype = torch.get_autocast_dtype(NAME)
    with torch.autocast(NAME, dtype, enabled=False):
        return aten.linear(*(x if x is None else x.to(dtype) for x in operands))


def trace_as_plain(monkeypatch):
    """torch.compile would refuse the subclass."""
    from torch._dynamo.variables import builder

    wrappers = builder.VariableBuilder._type_dispatch()
    monkeypatch.setitem(wrappers, OnDevice, wrappers[torch.Tensor])
    monkeypatch.setattr(builder, "infer_subclass_type", lambda value: None)


def register():
    _setup_privateuseone_for_python_backend(NAME, module)
    for op in (
        aten.empty.memory_format,
        aten.empty_strided.default,
        aten.arange.start_step,
        aten.arange.start,
        aten.arange.default,
    ):
        _library.impl(op, _factory(op), "PrivateUse1")
    _library.impl("_copy_from", lambda source, to, *rest: _copy(to, source, *rest), "PrivateUse1")
    _fallbacks.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
    _library.impl("linear", _narrowed_linear, "AutocastPrivateUse1")
    # Then a parameter stays the same object when it moves, as it does to a GPU.
    torch.__future__.set_swap_module_params_on_conversion(True)
    return torch.device(NAME, 0)
