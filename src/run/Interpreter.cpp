#include "run/Interpreter.h"
