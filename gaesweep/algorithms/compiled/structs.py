"""Records that Python and compiled code share by pointer, and the Numba type of each annotation.

Numba passes a named tuple field by field, and gives tuples of different lengths different types.
A `Struct` is one pointer of one type, so a kernel compiles once for every network and space, and a
call costs the same however many arrays the kernel reads.

This module and `jit` hold the project's uses of Numba's private API.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import (
    Annotated,
    Any,
    NoReturn,
    dataclass_transform,
    get_args,
    get_origin,
    get_type_hints,
)

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.imputils import lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, lower_getattr_generic, models, register_model
from numba.np.arrayobj import populate_array
from numba.np.numpy_support import as_dtype

Vector = Annotated[np.ndarray, types.float32[::1]]
Matrix = Annotated[np.ndarray, types.float32[:, ::1]]
StridedMatrix = Annotated[np.ndarray, types.float32[:, :]]
DoubleVector = Annotated[np.ndarray, types.float64[::1]]
DoubleMatrix = Annotated[np.ndarray, types.float64[:, ::1]]
IndexVector = Annotated[np.ndarray, types.int64[::1]]
FlagVector = Annotated[np.ndarray, types.uint8[::1]]

_WORD = ir.IntType(64)
_SCALAR_TYPES = {
    int: types.int64,
    float: types.float64,
    bool: types.boolean,
    None: types.void,
    type(None): types.void,
    np.random.Generator: types.NumPyRandomGeneratorType("NumPyRandomGeneratorType"),
}
# The words of NumPy's PyArrayObject that follow the object header.
_DATA_WORD, _SHAPE_WORD, _STRIDES_WORD = (object.__basicsize__ // 8 + i for i in (0, 2, 3))


class StructType(types.Type):
    def __init__(self, struct_class: Any) -> None:
        self.struct_class = struct_class
        super().__init__(f"{struct_class.__module__}.{struct_class.__qualname__}")

    @property
    def key(self) -> Any:
        return self.struct_class


class KernelType(types.ExternalFunctionPointer):
    """A pointer to a compiled function. Calls through it are not inlined or compiled again."""

    def __init__(self, signature: Any) -> None:
        super().__init__(signature, get_pointer=None)  # type: ignore[arg-type]


register_model(StructType)(models.OpaqueModel)
register_model(KernelType)(models.ExternalFuncPointerModel)


def get_numba_type(annotation: Any) -> Any:
    """The Numba type of a struct's field, or of a kernel's parameter or result."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return arguments[1]
    if origin is Callable:
        return KernelType(get_numba_type(arguments[1])(*map(get_numba_type, arguments[0])))
    if origin is list:
        return types.Array(StructType(arguments[0]), 1, "C")
    if origin is tuple:
        return types.Tuple(list(map(get_numba_type, arguments)))
    return _SCALAR_TYPES.get(annotation) or StructType(annotation)


def _list_fields(struct_class: type) -> dict[str, tuple[int, Any]]:
    """Each field's word index and Numba type."""
    annotations = get_type_hints(struct_class, include_extras=True).items()
    return {name: (i, get_numba_type(hint)) for i, (name, hint) in enumerate(annotations)}


_get_fields: Callable[[type], dict[str, tuple[int, Any]]] = cache(_list_fields)


@dataclass_transform(kw_only_default=True)
class Struct:
    """A record whose annotated fields kernels can read, and whose scalars they can also assign.

    A field is an int, float, bool, array, NumPy generator, struct, list of structs, or `Callable`
    that holds a kernel. The struct keeps its fields alive.
    """

    def __init__(self, **values: Any) -> None:
        fields = _get_fields(type(self))
        if values.keys() != fields.keys():
            raise TypeError(f"{type(self).__name__} takes {list(fields)}, got {list(values)}.")
        words = (ctypes.c_int64 * len(fields))()
        doubles = memoryview(words).cast("B").cast("d")
        vars(self).update(_as_parameter_=words, _doubles=doubles, _buffers={})
        for name, value in values.items():
            setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        index, numba_type = _get_fields(type(self))[name]
        if numba_type is types.float64:
            self._doubles[index] = float(value)
        elif numba_type is types.int64 or numba_type is types.boolean:
            self._as_parameter_[index] = int(value)
        else:
            self._as_parameter_[index], self._buffers[name] = _get_address(name, value, numba_type)
            vars(self)[name] = value

    def __getattr__(self, name: str) -> Any:
        if name not in (fields := _get_fields(type(self))):
            raise AttributeError(name)
        index, numba_type = fields[name]
        if numba_type is types.float64:
            return self._doubles[index]
        word = self._as_parameter_[index]
        return bool(word) if numba_type is types.boolean else word

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"Cannot copy or pickle a {type(self).__name__}: it holds raw pointers.")


_get_dtype = cache(as_dtype)


def _get_address(name: str, value: Any, numba_type: Any) -> tuple[int, Any]:
    """The address to store for `value`, and any buffer that was allocated to describe it."""
    if isinstance(value, list):
        addresses = np.array([_get_address(name, x, numba_type.dtype)[0] for x in value], np.int64)
        return id(addresses), addresses
    if isinstance(value, np.random.Generator):
        native = value.bit_generator.ctypes
        pointers = (native.state, native.next_uint64, native.next_uint32, native.next_double)
        members = [ctypes.cast(pointer, ctypes.c_void_p).value or 0 for pointer in pointers]
        # The members of Numba's model of a generator, without its references to Python objects.
        words = (ctypes.c_int64 * 9)(0, native.state_address, *members)
        return ctypes.addressof(words), words
    if isinstance(value, np.ndarray):
        if (
            value.dtype == _get_dtype(numba_type.dtype)
            and value.ndim == numba_type.ndim
            and (value.flags.c_contiguous or numba_type.layout == "A")
        ):
            return id(value), None
    elif isinstance(value, Struct):
        if type(value) is numba_type.struct_class:
            return ctypes.addressof(value._as_parameter_), None
    elif value.signature == numba_type.sig:
        return value.address, None
    raise TypeError(f"{name} must be of type {numba_type}, got {value!r}.")


@infer_getattr
class _StructAttributes(AttributeTemplate):
    key = StructType

    def generic_resolve(self, struct_type: StructType, name: str) -> Any:  # type: ignore[override]
        return _get_fields(struct_type.struct_class).get(name, (None, None))[1]


def _get_word_pointer(builder: Any, address: Any, index: int, value_type: Any) -> Any:
    word = builder.gep(builder.bitcast(address, _WORD.as_pointer()), [_WORD(index)], inbounds=True)
    return builder.bitcast(word, value_type.as_pointer())


def _load_invariant(builder: Any, address: Any, index: int, value_type: Any) -> Any:
    """Load a word that no kernel assigns, so that LLVM may hoist the load out of loops."""
    value = builder.load(_get_word_pointer(builder, address, index, value_type))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


@lower_getattr_generic(StructType)
def _lower_get_field(context: Any, builder: Any, struct_type: Any, struct: Any, name: str) -> Any:
    index, numba_type = _get_fields(struct_type.struct_class)[name]
    if isinstance(numba_type, types.Number | types.Boolean):
        pointer = _get_word_pointer(builder, struct, index, context.get_data_type(numba_type))
        return context.unpack_value(builder, numba_type, pointer)
    value_type = context.get_value_type(numba_type)
    if isinstance(numba_type, StructType | KernelType):
        return _load_invariant(builder, struct, index, value_type)
    address = _load_invariant(builder, struct, index, _WORD.as_pointer())
    if not isinstance(numba_type, types.Array):
        return _load_invariant(builder, address, 0, value_type)

    array = context.make_array(numba_type)(context, builder)
    shape, strides = (
        [_load_invariant(builder, pointer, axis, _WORD) for axis in range(numba_type.ndim)]
        for word in (_SHAPE_WORD, _STRIDES_WORD)
        for pointer in [_load_invariant(builder, address, word, _WORD.as_pointer())]
    )
    data = _load_invariant(builder, address, _DATA_WORD, array.data.type)
    itemsize = context.get_abi_sizeof(context.get_data_type(numba_type.dtype))
    return populate_array(array, data, shape, strides, itemsize, meminfo=None)._getvalue()


@lower_setattr_generic(StructType)
def _lower_set_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    (struct_type, value_type), (struct, value) = signature.args, arguments
    index, numba_type = _get_fields(struct_type.struct_class)[name]
    if not isinstance(numba_type, types.Number | types.Boolean):
        raise TypeError(f"A kernel can assign only scalar fields, and {name} is a {numba_type}.")
    pointer = _get_word_pointer(builder, struct, index, context.get_data_type(numba_type))
    value = context.cast(builder, value, value_type, numba_type)
    context.pack_value(builder, numba_type, value, pointer)
