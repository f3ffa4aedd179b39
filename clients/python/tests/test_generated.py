import subprocess
from pathlib import Path

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet

from priorstream.v1 import model_pb2, service_pb2

PROTO = Path(__file__).resolve().parents[3] / "proto"


def without_json_names(messages):
    """protoc writes them into a descriptor set, and not into generated code."""
    for message in messages:
        for field in message.field:
            field.ClearField("json_name")
        without_json_names(message.nested_type)


@pytest.mark.parametrize("module", [model_pb2, service_pb2])
def test_generated_code_is_not_behind_the_schema(module, tmp_path):
    output = tmp_path / "schema.pb"
    subprocess.run(["protoc", "-I", PROTO, "-o", output, module.DESCRIPTOR.name], check=True)
    (schema,) = FileDescriptorSet.FromString(output.read_bytes()).file
    without_json_names(schema.message_type)
    generated = FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
    assert generated == schema, "run ./dev generate"
