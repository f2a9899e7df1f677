#include "../../cuda/runtime.h"
