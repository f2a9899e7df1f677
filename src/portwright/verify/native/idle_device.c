/* Stands in for gcc's OpenMP library, which is handed each target region as a function, and runs none of them. */
void GOMP_target_ext(void) {}
