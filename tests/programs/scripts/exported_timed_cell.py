#!/usr/bin/env python
# coding: utf-8

# In[1]:


import numpy as np
import tvm
from tvm import te
A = te.placeholder((4, 6), "float32", name="A")
k = te.reduce_axis((0, 6), "k")
B = te.compute((4,), lambda i: te.max(A[i, k], k), name="B")
sch = tvm.s_tir.Schedule(te.create_prim_func([A, B]))


# In[2]:


get_ipython().run_cell_magic('time', '', 'sch.pad_einsum("B", [1, 8])\nlib = tvm.compile(sch.mod, target="llvm")\n')


# In[3]:


a = -1 - np.random.rand(4, 6).astype("float32")
b = tvm.runtime.empty((4,), "float32")
lib(tvm.runtime.tensor(a), b)
print(b.numpy(), a.max(1))
