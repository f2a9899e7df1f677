/* A screened Poisson equation on a square. */
#include <petscksp.h>

static PetscErrorCode five_points(PetscInt n, PetscReal c, Mat *a)
{
    PetscReal w = (n + 1.0) * (n + 1);
    PetscInt first, end;

    PetscFunctionBeginUser;
    PetscCall(MatCreateAIJ(PETSC_COMM_WORLD, PETSC_DECIDE, PETSC_DECIDE, n * n, n * n, 5, NULL, 4, NULL, a));
    PetscCall(MatGetOwnershipRange(*a, &first, &end));
    for (PetscInt row = first; row < end; row++) {
        PetscInt i = row / n, j = row % n;
        /* PETSc skips negative columns. */
        PetscInt columns[] = {row - n, j > 0 ? row - 1 : -1, row, j + 1 < n ? row + 1 : -1, i + 1 < n ? row + n : -1};
        PetscScalar values[] = {-w, -w, 4 * w + c, -w, -w};
        PetscCall(MatSetValues(*a, 1, &row, 5, columns, values, INSERT_VALUES));
    }
    PetscCall(MatAssemblyBegin(*a, MAT_FINAL_ASSEMBLY));
    PetscCall(MatAssemblyEnd(*a, MAT_FINAL_ASSEMBLY));
    PetscFunctionReturn(0);
}

int main(int argc, char **argv)
{
    PetscInt n = 10;
    PetscReal c = 0, result;
    Mat a;
    Vec b, u;
    KSP ksp;

    PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
    PetscCall(PetscOptionsGetInt(NULL, NULL, "-n", &n, NULL));
    PetscCall(PetscOptionsGetReal(NULL, NULL, "-c", &c, NULL));
    PetscCall(five_points(n, c, &a));
    PetscCall(MatCreateVecs(a, &u, &b));
    PetscCall(VecSet(b, 1));
    PetscCall(KSPCreate(PETSC_COMM_WORLD, &ksp));
    PetscCall(KSPSetOperators(ksp, a, a));
    PetscCall(KSPSetType(ksp, KSPCG));
    PetscCall(KSPSetTolerances(ksp, 1e-11, PETSC_DEFAULT, PETSC_DEFAULT, PETSC_DEFAULT));
    PetscCall(KSPSetFromOptions(ksp));
    PetscCall(KSPSolve(ksp, b, u));
    PetscCall(VecSum(u, &result));
    result /= n * n;
    PetscCall(PetscPrintf(PETSC_COMM_WORLD, "result: %.12g\n", (double)result));
    PetscCall(KSPDestroy(&ksp));
    PetscCall(MatDestroy(&a));
    PetscCall(VecDestroy(&b));
    PetscCall(VecDestroy(&u));
    PetscCall(PetscFinalize());
    return 0;
}
