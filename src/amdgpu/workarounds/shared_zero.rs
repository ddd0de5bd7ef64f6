//! Where one block leads into two loops, the zero that starts one's lane mask can share a vector
//! register with the zero that starts the other's counter, which is illegal code. So each loop gets
//! a block of its own before it.

use super::Cure;

pub const CURE: Cure = Cure::Pass("loop-simplify");
