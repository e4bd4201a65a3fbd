//! The integers that windows add up. Integers, so that a correction takes back exactly what was added.

use std::cell::RefCell;
use std::ops::{AddAssign, BitOr, Mul, Shl, Shr};

/// `i64` for counts, and `i128` for fixed-point sums of weights and money.
pub trait Sum:
    Copy
    + Default
    + PartialOrd
    + From<i64>
    + AddAssign
    + Mul<Output = Self>
    + BitOr<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    fn low_bits(self) -> usize;
    fn to_float(self) -> f64;
    /// Lends this thread's scratch list, which the borrower must leave all zero.
    fn with_scratch(work: impl FnOnce(&mut Vec<Self>));

    #[inline(always)]
    fn is_zero(self) -> bool {
        self == Self::default()
    }
}

macro_rules! sum {
    ($integer:ty) => {
        impl Sum for $integer {
            #[inline(always)]
            fn low_bits(self) -> usize {
                self as usize
            }

            #[inline(always)]
            fn to_float(self) -> f64 {
                self as f64
            }

            fn with_scratch(work: impl FnOnce(&mut Vec<Self>)) {
                thread_local!(static SCRATCH: RefCell<Vec<$integer>> = RefCell::default());
                SCRATCH.with_borrow_mut(work);
            }
        }
    };
}

sum!(i64);
sum!(i128);
