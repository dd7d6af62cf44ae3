"""Prints Storm's mean time to collapse for a chain in the PRISM language, and the seconds that it took."""
import sys
import time

import stormpy

start = time.time()
program = stormpy.parse_prism_program(sys.argv[1], prism_compatibility=True)
formula = stormpy.parse_properties('R=? [F "collapsed"]', program)
chain = stormpy.build_model(program, formula)
settings = stormpy.Environment()
# The default, iterative solver does not finish on stiff chains.
settings.solver().set_linear_equation_solver_type(stormpy.environments.EquationSolverType.EIGEN)
result = stormpy.model_checking(chain, formula[0], environment=settings)
print("answer", result.get_value(chain.initial_states[0]), time.time() - start)
