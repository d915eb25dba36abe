"""GloVe (Pennington et al. 2014): weighted least squares on log co-occurrence counts."""
