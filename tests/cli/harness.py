"""Runs the program in a scratch folder. Tensor files are made and read here with no help from Weft."""

import ast
import json
import os
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

WEFT = str(Path(os.environ["WEFT"]).resolve())
DOCS = Path(__file__).resolve().parents[2] / "docs"


def floats(data):
    return list(struct.unpack(f"<{len(data) // 4}f", data))


def npy(shape, values, descr="<f4", code="f"):
    header = repr({"descr": descr, "fortran_order": False, "shape": shape}).encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + struct.pack(f"<{len(values)}{code}", *values)


class ProgramTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def weft(self, arguments, status=0, script=""):
        done = subprocess.run(
            [WEFT, *arguments.split()], cwd=self.folder, input=script, capture_output=True, text=True, timeout=300
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done

    def write_json(self, name, value):
        (self.folder / name).write_text(json.dumps(value))

    def read_json(self, name):
        return json.loads((self.folder / name).read_text())

    def write_npy(self, name, shape, values):
        (self.folder / name).write_bytes(npy(shape, values))

    def read_npy(self, name):
        data = (self.folder / name).read_bytes()
        end = 10 + struct.unpack("<H", data[8:10])[0]
        return ast.literal_eval(data[10:end].decode())["shape"], floats(data[end:])

    def write_safetensors(self, name, **tensors):
        """Each tensor is a dtype's name, a shape and values, which are stored as float32."""
        header, elements = {}, b""
        for key, (dtype, shape, values) in tensors.items():
            start = len(elements)
            elements += struct.pack(f"<{len(values)}f", *values)
            header[key] = {"dtype": dtype, "shape": shape, "data_offsets": [start, len(elements)]}
        text = json.dumps(header).encode()
        (self.folder / name).write_bytes(struct.pack("<Q", len(text)) + text + elements)

    def read_safetensors(self, name):
        data = (self.folder / name).read_bytes()
        end = 8 + struct.unpack("<Q", data[:8])[0]
        header = json.loads(data[8:end])
        return {key: floats(data[end:][slice(*entry["data_offsets"])]) for key, entry in header.items()}
