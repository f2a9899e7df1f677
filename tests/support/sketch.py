"""A tree as compact text that shows every node, for tests of the front ends."""

from portwright.ir import tree as t


def sketch_type(type_):
    match type_:
        case t.Scalar():
            letter = {"int": "i" if type_.signed else "u", "real": "f", "complex": "c", "bool": "b"}[type_.kind]
            return f"{letter}{type_.bits}"
        case t.Text():
            return "text"
        case t.Pointer():
            return ("&" if type_.reference else "*") + sketch_type(type_.target)
        case t.Array():
            bound = type_.shape if type_.shape == "vector" else sketch(type_.dims[0].upper)
            return f"[{bound}]{sketch_type(type_.element)}"
    return type_.spelling


def _all(nodes, separator=", "):
    return separator.join(sketch(node) for node in nodes)


def _block(statements):
    return "{" + _all(statements, " ") + "}"


def sketch(node):
    match node:
        case None:
            return "_"
        case t.Function():
            return _all(node.body, " ")
        case t.Const():
            return repr(node.value)
        case t.Symbol():
            return f"${node.name}"
        case t.Ref():
            return node.var.name
        case t.Index():
            return f"{sketch(node.base)}[{_all(node.subscripts)}]"
        case t.Range():
            return ":".join(sketch(part) for part in (node.lower, node.upper, node.step))
        case t.Member():
            return f"{sketch(node.base)}.{node.name}" + "!" * node.overlaps
        case t.Deref():
            return f"(*{sketch(node.pointer)})"
        case t.AddressOf():
            return f"&{sketch(node.place)}"
        case t.Unary():
            return f"{node.op}{sketch(node.operand)}"
        case t.Binary():
            return f"({sketch(node.left)} {node.op} {sketch(node.right)})"
        case t.Select():
            return f"({sketch(node.condition)} ? {sketch(node.then)} : {sketch(node.otherwise)})"
        case t.Convert():
            return f"{sketch_type(node.type)}({sketch(node.operand)})"
        case t.Assign():
            return f"{sketch(node.target)} {node.op}= {sketch(node.value)}"
        case t.Call():
            return f"{node.name}({_all(node.args)})"
        case t.Intrinsic():
            return f"@{node.name}({_all(node.args)})"
        case t.Aggregate():
            return f"<{_all(node.items)}>"
        case t.Opaque():
            writes = f" -> {_all(node.writes)}" if node.writes else ""
            return f"?{node.effect}({_all(node.reads)}{writes})" + (_block(node.body) if node.body else "")
        case t.Eval():
            return f"{sketch(node.expr)};"
        case t.Declare():
            value = f" = {sketch(node.value)}" if node.value else ""
            return f"{sketch_type(node.var.type)} {node.var.name}{value};"
        case t.Block():
            return _block(node.body)
        case t.If():
            otherwise = f" else {_block(node.otherwise)}" if node.otherwise else ""
            return f"if {sketch(node.condition)} {_block(node.then)}{otherwise}"
        case t.Switch():
            return f"switch {sketch(node.value)} " + "".join(map(_block, node.arms))
        case t.Loop():
            bounds = f"{node.index.name} = {sketch(node.start)} {node.test} {sketch(node.stop)} by {sketch(node.step)}"
            return f"{node.form} {bounds} {_block(node.body)}"
        case t.While():
            return f"while {_block(node.before)} {sketch(node.condition)} {_block(node.after)} {_block(node.body)}"
        case t.Jump():
            detail = node.target if node.kind == "goto" else sketch(node.value) if node.value else ""
            return f"{node.kind} {detail}".strip() + ";"
        case t.Label():
            return f"{node.name}:"
    raise AssertionError(node)
