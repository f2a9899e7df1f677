/* Poisson's equation on a line. */
#include <petscksp.h>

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
    PetscReal result;
    Mat a;
    Vec b, u;
    KSP ksp;

    PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
    PetscCall(PetscOptionsGetInt(NULL, NULL, "-n", &n, NULL));
    PetscCall(second_difference(n, -(n + 1.0) * (n + 1), &a));
    PetscCall(MatCreateVecs(a, &u, &b));
    PetscCall(VecGetOwnershipRange(b, &first, &end));
    for (PetscInt i = first; i < end; i++) {
        PetscReal x = (i + 1.0) / (n + 1);
        PetscCall(VecSetValue(b, i, PetscExpReal(x), INSERT_VALUES));
    }
    PetscCall(VecAssemblyBegin(b));
    PetscCall(VecAssemblyEnd(b));
    PetscCall(KSPCreate(PETSC_COMM_WORLD, &ksp));
    PetscCall(KSPSetOperators(ksp, a, a));
    PetscCall(KSPSetType(ksp, KSPCG));
    PetscCall(KSPSetTolerances(ksp, 1e-11, PETSC_DEFAULT, PETSC_DEFAULT, PETSC_DEFAULT));
    PetscCall(KSPSetFromOptions(ksp));
    PetscCall(KSPSolve(ksp, b, u));
    PetscCall(VecMax(u, NULL, &result));
    PetscCall(PetscPrintf(PETSC_COMM_WORLD, "result: %.12g\n", (double)result));
    PetscCall(KSPDestroy(&ksp));
    PetscCall(MatDestroy(&a));
    PetscCall(VecDestroy(&b));
    PetscCall(VecDestroy(&u));
    PetscCall(PetscFinalize());
    return 0;
}
