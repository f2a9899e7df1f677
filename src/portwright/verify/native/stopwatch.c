/* Charges the time between two marks to the account that the first named. PW_STOPWATCH names the file for the sums. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ACCOUNTS = 4096 };
static double seconds[ACCOUNTS], since;
static int current;

void pw_charge(int account) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  double time = now.tv_sec + 1e-9 * now.tv_nsec;
  if (since) seconds[current] += time - since;
  since = time;
  current = account % ACCOUNTS;
}

void pw_charge_(const int *account) { pw_charge(*account); }

__attribute__((destructor)) static void tell(void) {
  const char *path = getenv("PW_STOPWATCH");
  FILE *file = path && since ? fopen(path, "a") : 0;
  if (!file) return;
  for (int account = 1; account < ACCOUNTS; account++)
    if (seconds[account]) fprintf(file, "%d %.9f\n", account, seconds[account]);
  fclose(file);
}
