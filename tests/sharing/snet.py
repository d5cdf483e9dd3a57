"""Writes small files as Joone does, from the Java Object Serialization Specification."""

import struct

import numpy as np

ENGINE = "org.joone.engine."
CODES = {bool: ("Z", ">?"), int: ("I", ">i"), float: ("D", ">d")}


class Thing:
    """`written` is what Layer's or ArrayList's own writeObject puts out."""

    def __init__(self, kind, written=None, **fields):
        self.kind, self.written, self.fields = kind, written, fields


def utf(text):
    return struct.pack(">H", len(text.encode())) + text.encode()


class Writer:
    def __init__(self):
        self.handles, self.count, self.alive = {}, 0, []

    def take_handle(self, value=None):
        self.alive.append(value)
        self.handles[id(value)] = 0x7E0000 + self.count
        self.count += 1

    def describe(self, kind, fields, flags=2, parent=None):
        self.take_handle()
        out = b"r" + utf(kind) + bytes(8) + struct.pack(">BH", flags, len(fields))
        for name, value in fields.items():
            code = CODES.get(type(value), "L")[0]
            out += code.encode() + utf(name) + (self.write("LAny;") if code == "L" else b"")
        return out + b"x" + (parent() if parent else b"p")

    def write(self, value):
        if value is None:
            return b"p"
        if isinstance(value, bytes):
            return b"w" + bytes([len(value)]) + value
        if isinstance(value, str):
            self.take_handle()
            return b"t" + utf(value)
        if id(value) in self.handles:
            return b"q" + struct.pack(">i", self.handles[id(value)])
        return self.thing(value) if isinstance(value, Thing) else self.array(value)

    def array(self, members):
        code = {"f": "D", "b": "Z"}[members.dtype.kind] if hasattr(members, "dtype") else None
        out = b"u" + self.describe(f"[{code or 'Ljava.lang.Object;'}", {})
        self.take_handle(members)
        out += struct.pack(">i", len(members))
        if code:
            return out + members.astype(">f8" if code == "D" else "?").tobytes()
        return out + b"".join(map(self.write, members))

    def thing(self, thing):
        is_layer, is_list = isinstance(thing, Layer), thing.kind == "java.util.ArrayList"
        parent = is_layer and (lambda: self.describe(ENGINE + "Layer", {"rows": 0}, flags=3))
        out = b"s" + self.describe(thing.kind, thing.fields, 2 + is_list, parent)
        self.take_handle(thing)
        if is_layer:
            ends = [*thing.inputs, None, *thing.outputs, None]
            out += b"".join(map(self.write, [*thing.written, *ends])) + b"x"
        for value in thing.fields.values():
            form = CODES.get(type(value))
            out += struct.pack(form[1], value) if form else self.write(value)
        return out + (b"".join(map(self.write, thing.written)) + b"x" if is_list else b"")


def serialised(value):
    return b"\xac\xed\x00\x05" + Writer().write(value)


def matrix(values, **masks):
    masks = {name: list(mask) for name, mask in masks.items()}
    return Thing(ENGINE + "Matrix", value=list(values), **masks)


class Layer(Thing):
    def __init__(self, kind, rows, name=None, **fields):
        self.bias = np.random.default_rng(rows).uniform(-1, 1, rows)
        written = [name, struct.pack(">i", rows), matrix(self.bias[:, None]), None, bytes(5)]
        super().__init__(ENGINE + kind, written, **fields)
        self.inputs, self.outputs = [], []


def join(source, target, weights=None, kind=None, **fields):
    if weights is not None:
        fields["array"] = matrix(weights)
    kind = kind or ("DirectSynapse" if weights is None else "FullSynapse")
    synapse = Thing(ENGINE + kind, **{"enabled": True, "loopBack": False} | fields)
    source.outputs.append(synapse)
    target.inputs.append(synapse)
    return synapse


def net(*layers, learners=(), **monitor):
    usual = {"learningRate": 0.1, "momentum": 0.0, "totCicles": 9, "patterns": 4, "batchSize": 0}
    listed = Thing("java.util.ArrayList", [bytes(4), *learners], size=len(learners))
    monitor = Thing(ENGINE + "Monitor", learners=listed, globalError=0.5, **usual | monitor)
    vector = Thing("java.util.Vector", elementCount=len(layers), elementData=[*layers, None])
    return Thing("org.joone.net.NeuralNet", layers=vector, mon=monitor)
