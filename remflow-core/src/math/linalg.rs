//! Dense algebra on symmetric matrices: faer, or for small ones LAPACK under the feature `lapack`.

use ndarray::{Array1, Array2};

/// The lower Cholesky factor, if the matrix is positive definite.
pub(crate) fn cholesky(matrix: &Array2<f64>) -> Option<Array2<f64>> {
    if matrix.is_empty() { Some(matrix.clone()) } else { library::cholesky(matrix) }
}

/// The inverse, if the matrix is positive definite.
pub(crate) fn inverse(matrix: &Array2<f64>) -> Option<Array2<f64>> {
    let inverse = if matrix.is_empty() { matrix.clone() } else { library::inverse(matrix)? };
    inverse.iter().all(|value| value.is_finite()).then(|| (&inverse + &inverse.t()) / 2.0)
}

/// The eigenvalues, and the eigenvectors as columns.
pub(crate) fn eigen(matrix: &Array2<f64>) -> Option<(Array1<f64>, Array2<f64>)> {
    if matrix.is_empty() {
        Some((Array1::zeros(0), matrix.clone()))
    } else {
        library::eigen(matrix)
    }
}

/// Adds to `sums` the product of each row of `left` with each row of `right`. All are stored by
/// rows, and the two have this many `columns`. It runs on one thread.
pub(crate) fn add_products_of_rows(sums: &mut [f64], left: &[f64], right: &[f64], columns: usize) {
    let [left, right] =
        [left, right].map(|it| faer::MatRef::from_row_major_slice(it, it.len() / columns, columns));
    let sums = faer::MatMut::from_row_major_slice_mut(sums, left.nrows(), right.nrows());
    faer::linalg::matmul::matmul(
        sums,
        faer::Accum::Add,
        left,
        right.transpose(),
        1.0,
        faer::Par::Seq,
    );
}

/// The factor of a matrix that may have thousands of rows. It is always faer's, on one thread, so
/// that no result depends on their number.
pub(crate) struct Cholesky(faer::linalg::solvers::Llt<f64>);

impl Cholesky {
    /// From the upper triangle, if the matrix is positive definite.
    pub fn of_upper(matrix: Array2<f64>) -> Option<Self> {
        let side = matrix.nrows();
        faer::MatRef::from_column_major_slice(matrix.as_slice()?, side, side)
            .llt(faer::Side::Lower)
            .ok()
            .map(Self)
    }

    pub fn log_determinant(&self) -> f64 {
        self.0.L().diagonal().column_vector().iter().map(|root| 2.0 * root.ln()).sum()
    }

    pub fn solve(&self, right: &mut [f64]) {
        let length = right.len();
        faer::linalg::solvers::Solve::solve_in_place(
            &self.0,
            faer::MatMut::from_column_major_slice_mut(right, length, 1),
        );
    }

    pub fn inverse(&self) -> Array2<f64> {
        let inverse = faer::linalg::solvers::DenseSolveCore::inverse(&self.0);
        Array2::from_shape_fn(inverse.shape(), |(row, column)| inverse[(column, row)])
    }
}

#[cfg(not(feature = "lapack"))]
mod library {
    use faer::linalg::solvers::DenseSolveCore;
    use faer::{Mat, MatRef, Side};
    use ndarray::{Array1, Array2};

    fn to_faer(matrix: &Array2<f64>) -> Mat<f64> {
        Mat::from_fn(matrix.nrows(), matrix.ncols(), |row, column| matrix[[row, column]])
    }

    fn to_ndarray(matrix: MatRef<f64>) -> Array2<f64> {
        Array2::from_shape_fn(matrix.shape(), |at| matrix[at])
    }

    pub fn cholesky(matrix: &Array2<f64>) -> Option<Array2<f64>> {
        Some(to_ndarray(to_faer(matrix).llt(Side::Lower).ok()?.L()))
    }

    pub fn inverse(matrix: &Array2<f64>) -> Option<Array2<f64>> {
        Some(to_ndarray(to_faer(matrix).llt(Side::Lower).ok()?.inverse().as_ref()))
    }

    pub fn eigen(matrix: &Array2<f64>) -> Option<(Array1<f64>, Array2<f64>)> {
        let eigen = to_faer(matrix).self_adjoint_eigen(Side::Lower).ok()?;
        Some((eigen.S().column_vector().iter().copied().collect(), to_ndarray(eigen.U())))
    }
}

#[cfg(feature = "lapack")]
mod library {
    use ndarray::{Array1, Array2};
    use ndarray_linalg::{Cholesky, Eigh, InverseC, UPLO};

    pub fn cholesky(matrix: &Array2<f64>) -> Option<Array2<f64>> {
        matrix.cholesky(UPLO::Lower).ok()
    }

    pub fn inverse(matrix: &Array2<f64>) -> Option<Array2<f64>> {
        matrix.invc().ok()
    }

    pub fn eigen(matrix: &Array2<f64>) -> Option<(Array1<f64>, Array2<f64>)> {
        matrix.eigh(UPLO::Lower).ok()
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    fn assert_close(got: &Array2<f64>, want: &Array2<f64>) {
        assert!((got - want).iter().all(|gap| gap.abs() < 1e-14), "{got} is not {want}");
    }

    #[test]
    fn factors_of_a_small_matrix() {
        let matrix = array![[4.0, 2.0], [2.0, 10.0]];
        assert_close(&cholesky(&matrix).unwrap(), &array![[2.0, 0.0], [1.0, 3.0]]);
        assert_close(&inverse(&matrix).unwrap(), &(array![[10.0, -2.0], [-2.0, 4.0]] / 36.0));
        let (values, vectors) = eigen(&matrix).unwrap();
        assert_close(&matrix.dot(&vectors), &(&vectors * &values));
        assert_eq!(inverse(&array![[1.0, 2.0], [2.0, 1.0]]), None);
    }
}
