//! The generic interface's descriptors of sparse matrices, dense vectors and dense matrices.

use super::{Result, Status, choice, destroy, find, index_base, require, size};
use crate::ffi::{Ptr, fatal};
use crate::maths::matrix::{Indices, View};
use crate::maths::number::Element;
use crate::runtime::{Handle, Runtime, insert};

/// `hipsparseFormat_t`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Csr = 1,
    Csc = 2,
    Coo = 3,
}

#[derive(Clone, Copy)]
pub struct Sparse {
    pub format: Format,
    pub shape: [usize; 2],
    /// The offsets, or the rows of COO.
    pub outer: Indices,
    pub inner: Indices,
    pub base: i64,
    pub values: View,
    pub batch: usize,
    /// Of `outer`, and of `inner` and `values`.
    pub strides: [usize; 2],
}

#[derive(Clone, Copy)]
pub struct Dense {
    pub view: View,
    pub batch: usize,
    pub stride: usize,
}

pub fn array(element: Element, address: u64, length: usize) -> Result<View> {
    require(address != 0 || length == 0)?;
    Ok(View {
        element,
        address,
        shape: [length, 1],
        steps: [1, 0],
        conjugated: false,
    })
}

/// The line, from 0, of each entry of a compressed matrix.
pub fn expand(rt: &Runtime, offsets: Indices, lines: usize, entries: usize, base: i64) -> Vec<i64> {
    if entries == 0 {
        return Vec::new();
    }
    let offsets = offsets.load(rt, lines + 1);
    if offsets[0] != base || offsets[lines] != base + entries as i64 || !offsets.is_sorted() {
        fatal("the offsets of a sparse matrix do not rise from its base to its count of entries");
    }
    let runs = offsets.windows(2).zip(0..);
    runs.flat_map(|(run, line)| (run[0]..run[1]).map(move |_| line))
        .collect()
}

impl Sparse {
    pub fn member(self, index: usize) -> Self {
        let [outer, inner] = self.strides.map(|stride| stride * index);
        Self {
            outer: self.outer.advanced(outer),
            inner: self.inner.advanced(inner),
            values: self.values.advanced(inner as i64),
            ..self
        }
    }

    /// The row and column, from 0, of each entry.
    pub fn positions(&self, rt: &Runtime) -> Vec<[usize; 2]> {
        let count = self.values.shape[0];
        let from_zero = |indices: Indices| -> Vec<i64> {
            indices
                .load(rt, count)
                .iter()
                .map(|index| index - self.base)
                .collect()
        };
        let lines = |axis: usize| expand(rt, self.outer, self.shape[axis], count, self.base);
        let (rows, columns) = match self.format {
            Format::Csr => (lines(0), from_zero(self.inner)),
            Format::Csc => (from_zero(self.inner), lines(1)),
            Format::Coo => (from_zero(self.outer), from_zero(self.inner)),
        };
        let position = |(row, column)| {
            if row as usize >= self.shape[0] || column as usize >= self.shape[1] {
                fatal(format!(
                    "a sparse matrix has an entry outside it, at ({row}, {column})"
                ));
            }
            [row as usize, column as usize]
        };
        rows.into_iter().zip(columns).map(position).collect()
    }
}

impl Dense {
    pub fn member(self, index: usize) -> View {
        self.view.advanced((self.stride * index) as i64)
    }
}

impl Runtime {
    /// `types` are those of the outer indices, the inner ones and the values.
    fn create_sparse(
        &mut self,
        out: Ptr<Handle>,
        format: Format,
        [rows, columns, count]: [i64; 3],
        [outer, inner, values]: [u64; 3],
        types: [u32; 3],
        base: u32,
    ) -> Status {
        let indices = |address, number| Indices {
            address,
            bytes: choice("index type", number, 2, &[4, 8]),
        };
        let (shape, count) = ([size(rows)?, size(columns)?], size(count)?);
        require(count <= shape[0].saturating_mul(shape[1]))?;
        require(count == 0 || outer != 0 && inner != 0)?;
        let matrix = Sparse {
            format,
            shape,
            outer: indices(outer, types[0]),
            inner: indices(inner, types[1]),
            base: index_base(base),
            values: array(self.sparse_element(types[2]), values, count)?,
            batch: 1,
            strides: [0; 2],
        };
        Ok(out.set(insert(&mut self.libraries.sparse.sparse, matrix))?)
    }

    pub(super) fn sparse_matrix(&mut self, matrix: Handle) -> Result<&mut Sparse> {
        find(&mut self.libraries.sparse.sparse, matrix)
    }

    pub(super) fn dense_matrix(&mut self, matrix: Handle) -> Result<&mut Dense> {
        find(&mut self.libraries.sparse.matrices, matrix)
    }

    pub(super) fn dense_vector(&mut self, vector: Handle) -> Result<&mut Dense> {
        find(&mut self.libraries.sparse.vectors, vector)
    }

    /// The inverse of `create_sparse`. It writes nothing if it fails. It refuses a descriptor of
    /// another format, which rocSPARSE's own getters do not check.
    fn describe_sparse(
        &mut self,
        matrix: Handle,
        format: Format,
        sizes: [Ptr<usize>; 3],
        arrays: [Ptr<u64>; 3],
        types: [Ptr<u32>; 3],
        base: Ptr<u32>,
    ) -> Status {
        let matrix = self.sparse_matrix(matrix)?;
        require(matrix.format == format && !base.is_null())?;
        require(
            (0..3).all(|i| !(sizes[i].is_null() || arrays[i].is_null() || types[i].is_null())),
        )?;
        let (outer, inner, values) = (matrix.outer, matrix.inner, matrix.values);
        let index_type = |indices: Indices| if indices.bytes == 4 { 2 } else { 3 };
        let numbers = [
            index_type(outer),
            index_type(inner),
            values.element.number(),
        ];
        for i in 0..3 {
            sizes[i].set([matrix.shape[0], matrix.shape[1], values.shape[0]][i])?;
            arrays[i].set([outer.address, inner.address, values.address][i])?;
            types[i].set(numbers[i])?;
        }
        Ok(base.set(matrix.base as u32)?)
    }

    fn set_sparse_batch(&mut self, matrix: Handle, count: i32, strides: [i64; 2]) -> Status {
        require(count > 0)?;
        let (matrix, strides) = (
            self.sparse_matrix(matrix)?,
            [size(strides[0])?, size(strides[1])?],
        );
        (matrix.batch, matrix.strides) = (count as usize, strides);
        Ok(())
    }
}

fn set_values(view: &mut View, address: u64) -> Status {
    require(address != 0).map(|()| view.address = address)
}

/// Exports each function under several names, which differ in `const` or in nothing.
macro_rules! aliased_exports {
    ($(fn $($name:ident)|+ => $parameters:tt $body:block)*) => {
        library_exports! { $($(fn $name $parameters $body)+)* }
    };
}

aliased_exports! {
    fn hipsparseCreateCsr | hipsparseCreateConstCsr => (
        rt, out: Ptr<Handle>, rows: i64, columns: i64, count: i64, outer: u64, inner: u64,
        values: u64, outer_type: u32, inner_type: u32, base: u32, value_type: u32,
    ) {
        let (arrays, types) = ([outer, inner, values], [outer_type, inner_type, value_type]);
        rt.create_sparse(out, Format::Csr, [rows, columns, count], arrays, types, base)
    }

    fn hipsparseCreateCsc | hipsparseCreateConstCsc => (
        rt, out: Ptr<Handle>, rows: i64, columns: i64, count: i64, outer: u64, inner: u64,
        values: u64, outer_type: u32, inner_type: u32, base: u32, value_type: u32,
    ) {
        let (arrays, types) = ([outer, inner, values], [outer_type, inner_type, value_type]);
        rt.create_sparse(out, Format::Csc, [rows, columns, count], arrays, types, base)
    }

    fn hipsparseCreateCoo | hipsparseCreateConstCoo => (
        rt, out: Ptr<Handle>, rows: i64, columns: i64, count: i64, outer: u64, inner: u64,
        values: u64, index_type: u32, base: u32, value_type: u32,
    ) {
        let (arrays, types) = ([outer, inner, values], [index_type, index_type, value_type]);
        rt.create_sparse(out, Format::Coo, [rows, columns, count], arrays, types, base)
    }

    fn hipsparseCsrGet | hipsparseConstCsrGet => (
        rt, matrix: Handle, rows: Ptr<usize>, columns: Ptr<usize>, count: Ptr<usize>,
        outer: Ptr<u64>, inner: Ptr<u64>, values: Ptr<u64>, outer_type: Ptr<u32>,
        inner_type: Ptr<u32>, base: Ptr<u32>, value_type: Ptr<u32>,
    ) {
        let (arrays, types) = ([outer, inner, values], [outer_type, inner_type, value_type]);
        rt.describe_sparse(matrix, Format::Csr, [rows, columns, count], arrays, types, base)
    }

    fn hipsparseCooGet | hipsparseConstCooGet => (
        rt, matrix: Handle, rows: Ptr<usize>, columns: Ptr<usize>, count: Ptr<usize>,
        outer: Ptr<u64>, inner: Ptr<u64>, values: Ptr<u64>, index_type: Ptr<u32>, base: Ptr<u32>,
        value_type: Ptr<u32>,
    ) {
        let (arrays, types) = ([outer, inner, values], [index_type, index_type, value_type]);
        rt.describe_sparse(matrix, Format::Coo, [rows, columns, count], arrays, types, base)
    }

    fn hipsparseCsrSetPointers | hipsparseCscSetPointers | hipsparseCooSetPointers => (
        rt, matrix: Handle, outer: u64, inner: u64, values: u64,
    ) {
        let matrix = rt.sparse_matrix(matrix)?;
        require(outer != 0 && (matrix.values.shape[0] == 0 || inner != 0 && values != 0))?;
        (matrix.outer.address, matrix.inner.address) = (outer, inner);
        matrix.values.address = values;
        Ok(())
    }

    fn hipsparseSpMatGetValues | hipsparseConstSpMatGetValues => (
        rt, matrix: Handle, values: Ptr<u64>,
    ) {
        Ok(values.set(rt.sparse_matrix(matrix)?.values.address)?)
    }

    fn hipsparseCreateDnVec | hipsparseCreateConstDnVec => (
        rt, out: Ptr<Handle>, length: i64, values: u64, value_type: u32,
    ) {
        let view = array(rt.sparse_element(value_type), values, size(length)?)?;
        Ok(out.set(insert(&mut rt.libraries.sparse.vectors, Dense { view, batch: 1, stride: 0 }))?)
    }

    fn hipsparseDnVecGetValues | hipsparseConstDnVecGetValues => (
        rt, vector: Handle, values: Ptr<u64>,
    ) {
        Ok(values.set(rt.dense_vector(vector)?.view.address)?)
    }

    fn hipsparseCreateDnMat | hipsparseCreateConstDnMat => (
        rt, out: Ptr<Handle>, rows: i64, columns: i64, leading: i64, address: u64, value_type: u32,
        order: u32,
    ) {
        let (steps, run) =
            choice("order", order, 1, &[([1, leading], rows), ([leading, 1], columns)]);
        let (element, shape) = (rt.sparse_element(value_type), [size(rows)?, size(columns)?]);
        require(leading >= run.max(1) && (address != 0 || shape.contains(&0)))?;
        let view = View { element, address, shape, steps, conjugated: false };
        Ok(out.set(insert(&mut rt.libraries.sparse.matrices, Dense { view, batch: 1, stride: 0 }))?)
    }

    fn hipsparseDnMatGetValues | hipsparseConstDnMatGetValues => (
        rt, matrix: Handle, values: Ptr<u64>,
    ) {
        Ok(values.set(rt.dense_matrix(matrix)?.view.address)?)
    }
}

library_exports! {
    fn hipsparseDestroySpMat(rt, matrix: Handle) {
        destroy(&mut rt.libraries.sparse.sparse, matrix)
    }

    fn hipsparseSpMatGetSize(
        rt, matrix: Handle, rows: Ptr<usize>, columns: Ptr<usize>, count: Ptr<usize>,
    ) {
        let matrix = rt.sparse_matrix(matrix)?;
        rows.set(matrix.shape[0])?;
        columns.set(matrix.shape[1])?;
        Ok(count.set(matrix.values.shape[0])?)
    }

    fn hipsparseSpMatGetFormat(rt, matrix: Handle, format: Ptr<u32>) {
        Ok(format.set(rt.sparse_matrix(matrix)?.format as u32)?)
    }

    fn hipsparseSpMatGetIndexBase(rt, matrix: Handle, base: Ptr<u32>) {
        Ok(base.set(rt.sparse_matrix(matrix)?.base as u32)?)
    }

    fn hipsparseSpMatSetValues(rt, matrix: Handle, values: u64) {
        set_values(&mut rt.sparse_matrix(matrix)?.values, values)
    }

    fn hipsparseSpMatGetStridedBatch(rt, matrix: Handle, count: Ptr<i32>) {
        Ok(count.set(rt.sparse_matrix(matrix)?.batch as i32)?)
    }

    fn hipsparseCsrSetStridedBatch(rt, matrix: Handle, count: i32, offsets: i64, entries: i64) {
        rt.set_sparse_batch(matrix, count, [offsets, entries])
    }

    fn hipsparseCooSetStridedBatch(rt, matrix: Handle, count: i32, stride: i64) {
        rt.set_sparse_batch(matrix, count, [stride; 2])
    }

    fn hipsparseDestroyDnVec(rt, vector: Handle) {
        destroy(&mut rt.libraries.sparse.vectors, vector)
    }

    fn hipsparseDnVecSetValues(rt, vector: Handle, values: u64) {
        set_values(&mut rt.dense_vector(vector)?.view, values)
    }

    fn hipsparseDestroyDnMat(rt, matrix: Handle) {
        destroy(&mut rt.libraries.sparse.matrices, matrix)
    }

    fn hipsparseDnMatSetValues(rt, matrix: Handle, values: u64) {
        set_values(&mut rt.dense_matrix(matrix)?.view, values)
    }

    /// Members may not overlap, so a stride of 0 does not repeat one.
    fn hipsparseDnMatSetStridedBatch(rt, matrix: Handle, count: i32, stride: i64) {
        let matrix = rt.dense_matrix(matrix)?;
        let fits = |axis: usize| stride >= matrix.view.steps[axis] * matrix.view.shape[axis] as i64;
        require(count == 1 || count > 1 && fits(0) && fits(1))?;
        (matrix.batch, matrix.stride) = (count as usize, size(stride)?);
        Ok(())
    }

    fn hipsparseDnMatGetStridedBatch(rt, matrix: Handle, count: Ptr<i32>, stride: Ptr<usize>) {
        let matrix = rt.dense_matrix(matrix)?;
        count.set(matrix.batch as i32)?;
        Ok(stride.set(matrix.stride)?)
    }
}
