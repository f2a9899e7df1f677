/* Bratu's equation on a line, by Newton's method. */
#include <petscsnes.h>

typedef struct {
    Mat diffusion;
    Vec source;
    PetscReal lambda;
} Problem;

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

/* Leaves -lambda exp(u) in the problem's `source`. */
static PetscErrorCode update_source(Problem *problem, Vec u)
{
    PetscFunctionBeginUser;
    PetscCall(VecCopy(u, problem->source));
    PetscCall(VecExp(problem->source));
    PetscCall(VecScale(problem->source, -problem->lambda));
    PetscFunctionReturn(0);
}

static PetscErrorCode residual(SNES snes, Vec u, Vec f, void *context)
{
    Problem *problem = context;

    PetscFunctionBeginUser;
    PetscCall(update_source(problem, u));
    PetscCall(MatMultAdd(problem->diffusion, u, problem->source, f));
    PetscFunctionReturn(0);
}

static PetscErrorCode jacobian(SNES snes, Vec u, Mat j, Mat preconditioner, void *context)
{
    Problem *problem = context;

    PetscFunctionBeginUser;
    PetscCall(update_source(problem, u));
    PetscCall(MatCopy(problem->diffusion, j, SAME_NONZERO_PATTERN));
    PetscCall(MatDiagonalSet(j, problem->source, ADD_VALUES));
    PetscFunctionReturn(0);
}

int main(int argc, char **argv)
{
    Problem problem = {.lambda = 1};
    PetscInt n = 10;
    PetscReal result;
    Mat j;
    Vec u;
    SNES snes;

    PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
    PetscCall(PetscOptionsGetInt(NULL, NULL, "-n", &n, NULL));
    PetscCall(PetscOptionsGetReal(NULL, NULL, "-lambda", &problem.lambda, NULL));
    PetscCall(second_difference(n, -(n + 1.0) * (n + 1), &problem.diffusion));
    PetscCall(MatDuplicate(problem.diffusion, MAT_COPY_VALUES, &j));
    PetscCall(MatCreateVecs(j, &u, &problem.source));
    PetscCall(VecSet(u, 0));
    PetscCall(SNESCreate(PETSC_COMM_WORLD, &snes));
    PetscCall(SNESSetFunction(snes, NULL, residual, &problem));
    PetscCall(SNESSetJacobian(snes, j, j, jacobian, &problem));
    PetscCall(SNESSetFromOptions(snes));
    PetscCall(SNESSolve(snes, NULL, u));
    PetscCall(VecMax(u, NULL, &result));
    PetscCall(PetscPrintf(PETSC_COMM_WORLD, "result: %.12g\n", (double)result));
    PetscCall(SNESDestroy(&snes));
    PetscCall(MatDestroy(&problem.diffusion));
    PetscCall(MatDestroy(&j));
    PetscCall(VecDestroy(&problem.source));
    PetscCall(VecDestroy(&u));
    PetscCall(PetscFinalize());
    return 0;
}
