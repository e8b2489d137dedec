"""Writes a fuzz target's seed corpus: seeds.py TARGET DIRECTORY."""

import struct
import sys
from pathlib import Path

SPECS = [
    "mxfp4:rounding=stochastic,random_bits=8,scale_rule=ceil",
    "block_fp:width=4..5,block_size=16/2x-1,exponent_bias=auto",
    "minifloat_ieee:width=8,exponent_width=4,specials=fnuz,subnormals=false,overflow=special",
    "minifloat_denorm:width=6,exponent_width=3,scale=(e8m0),tile_size=0.25",
    "int4:calibration=fixed,min=-1,max=2e3,range=narrow,calibration_factor=0.9",
    "nvfp4:scale_rule=four_over_six,axis=0",
    "codebook:values=[-1, 0, 0x1p-3],scale=bf16,calibration=mse",
    'codebook:values="grid.txt"',
    "affine:step=[0.5,1],zero_point=3,quant_min=0,quant_max=255,edge=clipped",
    "log:width=5,frac_width=1,zero=true,nearest=linear",
    "block_log:width=4,exponent_bias_width=5",
    "block_minifloat:width=6,exponent_width=2",
    "posit:width=8,es=1",
    "p3109:width=8,precision=3",
    "binary:bipolar=false,stochastic=true",
    "ternary:threshold_factor=0.5,block_size=tensor",
]

EQUATIONS = [
    "mk,kn->mn\n23\n34",
    "...i, ...i\n213\n43",
    "ii->\n33",
    "ab,bc,cd->da\n12\n23\n34",
]

TENSORS = """seeds: [0, 1]
tensors:
  x: &x {distribution: student_t, df: 4, std: 1e-3, shape: [1, 2, 6], outlier_share: 0.5}
  k: {<<: *x, rectified: True, shape: [2, 2, 3]}
"""
EXPERIMENTS = [
    TENSORS + f"workloads:\n- {{input: x, {workload}}}\nformats:\n- {formats}\n"
    for workload, formats in [
        ("op: einsum, equation: 'abc,dbe', weight: [k]", "block_fp:width=4..5"),
        (
            "op: conv, weight: k, padding: [[1, 0]], dimension_numbers: [NCW, OIW, NCW]",
            "{input: [e4m3, ~], weight: nf4, accumulator: [exact, blas]}",
        ),
        (
            "op: conv, weight: k, padding: SAME, rhs_dilation: 2",
            (
                "{input: e4m3, weight: e4m3, accumulator: ['tensor_core:gpu=h100,chunk=64', "
                "'binary16:chunk=2/4,order=pairwise,outer=(integer:width=8,frac_width=1)']}"
            ),
        ),
        (
            "op: avg_pool, kernel_size: 2, stride: [1], ceil_mode: yes",
            "mase: {name: block_fp, data_in_width: 4, data_in_block_size: [1, 2]}",
        ),
        ("op: adaptive_avg_pool, output_size: 2, windows: padded, axis: -1", "none"),
    ]
]


def prefix_with_length(width, header):
    return struct.pack(width, len(header)) + header.encode() + bytes(range(96))


def make_npy(version, width, code, order):
    header = f"{{'descr': '{code}', 'fortran_order': {order}, 'shape': (2, 3), }}"
    return bytes([version, 0]) + prefix_with_length(width, header)


def make_safetensors(kind, size):
    first = f'"a":{{"dtype":"{kind}","shape":[2,3],"data_offsets":[0,{6 * size}]}}'
    second = '"b":{"dtype":"I64","shape":[],"data_offsets":[48,56]}'
    return prefix_with_length("<Q", f'{{"__metadata__":{{}},{first},{second}}}')


SEEDS = {
    "spec": SPECS,
    "equation": EQUATIONS,
    "experiment": EXPERIMENTS,
    "npy": [
        make_npy(1, "<H", "<f4", False),
        make_npy(2, "<I", ">i8", True),
        make_npy(3, "<I", "<f16", True),
    ],
    "safetensors": [
        make_safetensors("BF16", 2),
        make_safetensors("F8_E4M3", 1),
        make_safetensors("F64", 8),
    ],
}

for number, seed in enumerate(SEEDS[sys.argv[1]]):
    Path(sys.argv[2], f"seed-{number}").write_bytes(
        seed if type(seed) is bytes else seed.encode()
    )
