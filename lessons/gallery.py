# %% [markdown]
# # Gallery
#
# Every case of the catalogue, each in the explorer. Treat one as a puzzle: find the step, follow a
# wrong cell, and say what went wrong in a sentence. Only then unfold the explanation.
#
# Not every case is a compiler's bug. Some are the program's own, and the *controls* only look
# suspect.

# %%
import course
import kit

course.gallery("shared-scratch")

# %% [markdown]
# ## The catalogue
#
# The status `live` means that a real release makes the mistake. A `reconstructed` case is a
# reconstruction of a bug that has been fixed.

# %%
for case in kit.cases():
    print(f"{case.name:21}{case.compiler:6}{case.status:15}{case.title}")

# %% [markdown]
# ## Where to go after a lesson
#
# | after | try |
# | --- | --- |
# | 01 | `tiled-matmul`, `parallel-stencil` |
# | 02 | `shared-scratch`, `reversed-index` |
# | 04 | `unwritten-cell` |
# | 05 | `lost-negation` |
# | 06 | `sunk-copy`, `copied-gaps` |
# | 07 | `fused-squares`, `padding-last`, `racing-windows` |
# | 08 | `regrouped-sum`, `clamped-partial-sum` |
# | 13 | `spoiled-constant`, `shared-storage`, `dropped-nan`, `old-softmax` |
#
# In a cell of your own, `kit.explore("sunk-copy")` opens a case, and `kit.check("sunk-copy")` gives
# its report.
