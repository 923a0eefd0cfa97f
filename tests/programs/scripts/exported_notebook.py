#!/usr/bin/env python
# coding: utf-8

# In[1]:


get_ipython().run_line_magic('matplotlib', 'inline')
import numpy as np
import tvm
from tvm import te


# In[2]:


A = te.placeholder((4, 3), "int32", name="A")
k = te.reduce_axis((0, 3), "k")
B = te.compute((4,), lambda i: te.sum(A[i, k], k), name="B")
sch = tvm.tir.Schedule(te.create_prim_func([A, B]))
o, i = sch.split(sch.fuse(*sch.get_loops(sch.get_block("B"))), [None, 4])
sch.reorder(i, o)


# In[3]:


f = tvm.build(sch.mod, target="llvm")
a = np.arange(1, 13, dtype="int32").reshape(4, 3)
b = tvm.nd.empty((4,), "int32")
f(tvm.nd.array(a), b)
print(b.numpy(), a.sum(1))
