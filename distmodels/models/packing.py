"""An Arrow array of any type as NumPy bytes, which a model's state can hold."""

import numpy as np
import pyarrow as pa


def packed(values: pa.Array) -> np.ndarray:
    batch, sink = pa.record_batch({"values": values}), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return np.frombuffer(sink.getvalue(), np.uint8)


def unpacked(content: np.ndarray) -> pa.Array:
    values = pa.ipc.open_stream(content.tobytes()).read_next_batch()["values"]
    values.validate(full=True)  # Arrow trusts the offsets in a stream
    return values
