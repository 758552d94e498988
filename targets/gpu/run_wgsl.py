"""Runs a shader with wgpu alone, and exits with 0 if its buffers end as expected.

    python3 run_wgsl.py SHADER.wgsl CASE.json ADAPTER

Binding 0 lists the instances. The last binding stays zero unless an instance is stopped.
"""

import json
import sys
from array import array
from pathlib import Path


def main(shader: str, case_path: str, name: str) -> int:
    import wgpu

    case = json.loads(Path(case_path).read_text())
    count = case["instances"]
    adapters = [a for a in wgpu.gpu.enumerate_adapters_sync() if name in a.info["device"]]
    if not adapters:
        sys.exit(f"no adapter is called {name}")
    gpu = adapters[0].request_device_sync(
        required_features=list({"shader-int64"} & adapters[0].features)
    )
    contents = [[count, 0, 0, *range(count)], *case["buffers"], [0] * count]
    buffers = [
        gpu.create_buffer_with_data(data=array("I", words), usage="STORAGE|COPY_SRC")
        for words in contents
    ]
    kind = {"visibility": "COMPUTE", "buffer": {"type": "storage"}}
    layout = gpu.create_bind_group_layout(
        entries=[{"binding": k, **kind} for k in range(len(buffers))]
    )
    module = gpu.create_shader_module(code=Path(shader).read_text(encoding="utf-8"))
    pipeline = gpu.create_compute_pipeline(
        layout=gpu.create_pipeline_layout(bind_group_layouts=[layout]),
        compute={"module": module, "entry_point": "main"},
    )
    entries = [{"binding": k, "resource": {"buffer": each}} for k, each in enumerate(buffers)]
    encoder = gpu.create_command_encoder()
    compute = encoder.begin_compute_pass()
    compute.set_pipeline(pipeline)
    compute.set_bind_group(0, gpu.create_bind_group(layout=layout, entries=entries))
    compute.dispatch_workgroups(-(-count // 64))
    compute.end()
    gpu.queue.submit([encoder.finish()])
    for binding, expected in enumerate([*case["expected"], [0] * count], 1):
        found = gpu.queue.read_buffer(buffers[binding]).cast("I")
        for at, (word, wanted) in enumerate(zip(found, expected, strict=True)):
            if word != wanted:
                print(f"binding {binding}, word {at}: {word:#x}, and should be {wanted:#x}")
                return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
