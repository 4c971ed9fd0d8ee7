"""Passes that shorten a list of instructions, and leave its results as they are."""

from collections import Counter, defaultdict

from rlrun.compiler.instructions import Buffer, Instruction, Kind, View

PRODUCTS = (Kind.PRODUCT, Kind.PATCH_PRODUCT, Kind.BFLOAT16_PRODUCT)


def rewritten(instructions: list[Instruction]) -> tuple[list[Instruction], list[Instruction]]:
    """Returns the instructions that are run once, and those that are run at each replay."""
    instructions = without_unused(instructions)
    return split_off_constants(with_direct_writes(with_relu_in_products(instructions)))


def without_unused(instructions: list[Instruction]) -> list[Instruction]:
    kept, needed = [], set[Buffer]()
    for each in reversed(instructions):
        if each.out is None or (each.out.size and (each.out.buffer.is_external or each.out.buffer in needed)):
            kept.append(each)
            needed.update(view.buffer for view in each.inputs)
    return kept[::-1]


def _writers(instructions: list[Instruction]) -> dict[Buffer, list[int]]:
    writers = defaultdict(list)
    for position, each in enumerate(instructions):
        if each.out:
            writers[each.out.buffer].append(position)
    return writers


def _sole_sources(instructions: list[Instruction]) -> dict[int, list[int]]:
    """Maps each instruction that is the only reader of its whole first input to that input's writers."""
    reads, writers = Counter(x.buffer for each in instructions for x in each.inputs), _writers(instructions)
    return {
        position: writers[x.buffer]
        for position, each in enumerate(instructions)
        for x in each.inputs[:1]
        if each.out and not x.buffer.is_external and reads[x.buffer] == 1 and writers[x.buffer]
        if x.is_dense and x.size == x.buffer.size and x.strides == each.out.strides
    }


def _moved(view: View, to: View) -> View:
    return view._replace(buffer=to.buffer, offset=view.offset + to.offset)


def with_relu_in_products(instructions: list[Instruction]) -> list[Instruction]:
    """Fuses a ReLU, forward or backward, into the products before it, whose results are in registers."""
    result, writers = dict(enumerate(instructions)), _writers(instructions)
    for position, sources in _sole_sources(instructions).items():
        kind, out, inputs, option = instructions[position]
        gates = inputs[1:2]
        if not (kind == Kind.MAP and out and all(instructions[at].kind in PRODUCTS for at in sources)):
            continue
        if option == "threshold_backward":
            _, gate, threshold = inputs
            is_ready = not gate.buffer.is_external and max(writers[gate.buffer], default=0) < sources[0]
            if not (is_ready and gate.strides == out.strides and threshold.array().max() == 0):
                continue
        elif option != "relu":
            continue
        for at in sources:
            product, part, operands, _ = instructions[at]
            assert part
            gated = (*operands, *(_moved(part, gate) for gate in gates))
            result[at] = Instruction(product, _moved(part, out), gated, not gates)
        del result[position]
    return list(result.values())


def with_direct_writes(instructions: list[Instruction]) -> list[Instruction]:
    """Lets a map write straight to a tensor, if its result would only be copied there."""
    result = dict(enumerate(instructions))
    for position, (source, *others) in _sole_sources(instructions).items():
        copy, each = instructions[position], instructions[source]
        if others or not (copy.kind == Kind.COPY and copy.out and each.kind == Kind.MAP and each.out):
            continue
        out = _moved(each.out, copy.out)
        overlaps = any(x.buffer is out.buffer and x != out for x in each.inputs)
        if source + 1 == position and out.buffer.dtype == each.out.buffer.dtype and not overlaps:
            result[source] = each._replace(out=out)
            del result[position]
    return list(result.values())


def split_off_constants(instructions: list[Instruction]) -> tuple[list[Instruction], list[Instruction]]:
    once, always, writers = list[Instruction](), list[Instruction](), _writers(instructions)
    for each in instructions:
        if (
            each.out
            and each.inputs
            and not each.out.buffer.is_external
            and len(writers[each.out.buffer]) == 1
        ):
            each.out.buffer.is_constant = all(x.buffer.is_constant for x in each.inputs)
        (once if each.out and each.out.buffer.is_constant else always).append(each)
    return once, always
