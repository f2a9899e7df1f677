/* The heat equation on a line, by an implicit method with adaptive steps. */
#include <petscts.h>

/* The second difference times `scale`, with zero values beyond both ends. */
static PetscErrorCode second_difference(PetscInt n, PetscReal scale, Mat *a)
{
    PetscInt first, end;

    PetscFunctionBeginUser;
    PetscCall(MatCreateAIJ(PETSC_COMM_WORLD, PETSC_DECIDE, PETSC_DECIDE, n, n, 3, NULL, 2, NULL, a));
    PetscCall(MatGetOwnershipRange(*a, &first, &end));
    for (PetscInt i = first; i < end; i++) {
        PetscInt columns[] = {i - 1, i, i + 1 < n ? i + 1 : -1};
        PetscScalar values[] = {scale, -2 * scale, scale};
        PetscCall(MatSetValues(*a, 1, &i, 3, columns, values, INSERT_VALUES));
    }
    PetscCall(MatAssemblyBegin(*a, MAT_FINAL_ASSEMBLY));
    PetscCall(MatAssemblyEnd(*a, MAT_FINAL_ASSEMBLY));
    PetscFunctionReturn(0);
}

int main(int argc, char **argv)
{
    PetscInt n = 10, first, end;
    PetscReal last = 0.1, result;
    Mat a;
    Vec u;
    TS ts;

    PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
    PetscCall(PetscOptionsGetInt(NULL, NULL, "-n", &n, NULL));
    PetscCall(PetscOptionsGetReal(NULL, NULL, "-end", &last, NULL));
    PetscCall(second_difference(n, (n + 1.0) * (n + 1), &a));
    PetscCall(MatCreateVecs(a, &u, NULL));
    PetscCall(VecGetOwnershipRange(u, &first, &end));
    for (PetscInt i = first; i < end; i++) {
        PetscReal x = (i + 1.0) / (n + 1);
        PetscCall(VecSetValue(u, i, x * (1 - x), INSERT_VALUES));
    }
    PetscCall(VecAssemblyBegin(u));
    PetscCall(VecAssemblyEnd(u));
    PetscCall(TSCreate(PETSC_COMM_WORLD, &ts));
    PetscCall(TSSetProblemType(ts, TS_LINEAR));
    PetscCall(TSSetRHSFunction(ts, NULL, TSComputeRHSFunctionLinear, NULL));
    PetscCall(TSSetRHSJacobian(ts, a, a, TSComputeRHSJacobianConstant, NULL));
    PetscCall(TSSetType(ts, TSBDF));
    PetscCall(TSBDFSetOrder(ts, 4));
    PetscCall(TSSetTimeStep(ts, 1e-6));
    PetscCall(TSSetTolerances(ts, 1e-9, NULL, 1e-9, NULL));
    PetscCall(TSSetMaxTime(ts, last));
    PetscCall(TSSetExactFinalTime(ts, TS_EXACTFINALTIME_MATCHSTEP));
    PetscCall(TSSetFromOptions(ts));
    PetscCall(TSSolve(ts, u));
    PetscCall(VecMax(u, NULL, &result));
    PetscCall(PetscPrintf(PETSC_COMM_WORLD, "result: %.12g\n", (double)result));
    PetscCall(TSDestroy(&ts));
    PetscCall(MatDestroy(&a));
    PetscCall(VecDestroy(&u));
    PetscCall(PetscFinalize());
    return 0;
}
