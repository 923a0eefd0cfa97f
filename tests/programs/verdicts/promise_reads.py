from tvm.script import tirx as T


def program():
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((16,), "int32"), C: T.Buffer((16,), "int32")):
        Tmp = T.sblock_alloc_buffer((16,), "int32")
        for i in range(16):
            with T.sblock("P"):
                vi = T.axis.spatial(16, i)
                Tmp[vi] = A[vi] + 1
        for i in range(15):
            with T.sblock("C"):
                vi = T.axis.spatial(15, i)
                T.reads(Tmp[vi])
                T.writes(C[vi])
                C[vi] = Tmp[vi] + Tmp[vi + 1]

    return main


def schedule(sch):
    sch.compute_at("P", sch.get_loops("C")[0])
