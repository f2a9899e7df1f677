#include "../../../cuda/groups.h"
