#include "../../cuda/groups.h"
