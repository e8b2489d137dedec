tensors:
  x: {distribution: normal, shape: [6, 32]}
  w: {distribution: normal, shape: [5, 32]}
workloads:
  - {name: product, op: einsum, equation: "tk,nk->tn", input: x, weight: w}
  - {name: relu, op: relu, input: x}
formats: [e2m1, {weight: e4m3}]
