# Half a cosine from start to end: slow, fast, slow.
epsilon: {shape: cosine}
lr: {shape: cosine}
