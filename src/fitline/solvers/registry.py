"""Every solver. A line here gives one to the command, to groups and to the model file."""

from fitline.solvers import exact, gradient_descent, huber, nonnegative, penalised, quantile, sgd
from fitline.solvers.contract import Solver

# Given options but no name, the command takes the first solver that has them all.
SOLVERS: list[type[Solver]] = [
    exact.Exact,
    gradient_descent.GradientDescent,
    sgd.SGD,
    nonnegative.NonNegative,
    huber.Huber,
    quantile.Quantile,
    penalised.Ridge,
    penalised.Lasso,
    penalised.ElasticNet,
]
