//! hipRAND's host interface. The numbers have the right distributions, and depend on the kind of
//! generator, its seed and their position, but they are not AMD's sequences.
//!
//! Quasi-random generators and Poisson numbers are missing.

use fastrand::Rng;
use fastrand_contrib::RngExt;

use super::matrix::Cell;
use super::number::{Complex, Element};
use crate::error::Error;
use crate::ffi::{Ptr, ensure, report};
use crate::runtime::{Handle, Runtime, insert};

/// `hiprandStatus_t`.
#[derive(Clone, Copy)]
enum Failure {
    NotInitialized = 101,
    TypeError = 103,
    OutOfRange = 104,
    NotLaunched = 201,
    NotImplemented = 1000,
}

type Result<T> = std::result::Result<T, Failure>;
type Status = Result<()>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        if error == Error::InvalidValue {
            Self::OutOfRange
        } else {
            Self::NotLaunched
        }
    }
}

const XORWOW: u32 = 401;
const MTGP32: u32 = 403;
const MT19937: u32 = 404;

#[derive(Clone, Copy, Default)]
pub struct Generator {
    kind: u32,
    is_on_host: bool,
    stream: Handle,
    seed: u64,
    offset: u64,
    /// Since the last change of a setting.
    drawn: u64,
}

#[derive(Clone, Copy)]
enum Distribution {
    Bits,
    Uniform,
    /// With a mean and a standard deviation.
    Normal(f64, f64),
    LogNormal(f64, f64),
}

impl Generator {
    /// Each position seeds a generator of its own, so that offsets cost nothing.
    fn draw(&self, distribution: Distribution, index: u64) -> f64 {
        const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;
        let key = Rng::with_seed(self.seed ^ u64::from(self.kind) << 48).u64(..);
        let position = self.offset.wrapping_add(self.drawn + index);
        let mut source = Rng::with_seed(key.wrapping_add(position.wrapping_mul(SPREAD))).fork();
        match distribution {
            Distribution::Bits => source.i32(..).into(),
            // It may be 1, and never 0.
            Distribution::Uniform => 1.0 - source.f64(),
            Distribution::Normal(mean, deviation) => source.f64_normal(mean, deviation),
            Distribution::LogNormal(mean, deviation) => source.f64_normal(mean, deviation).exp(),
        }
    }
}

impl Runtime {
    fn generator(&mut self, generator: Handle) -> Result<&mut Generator> {
        self.libraries
            .generators
            .get_mut(&generator)
            .ok_or(Failure::NotInitialized)
    }

    fn create_generator(&mut self, out: Ptr<Handle>, kind: u32, is_on_host: bool) -> Status {
        let kind = match kind {
            400 => XORWOW,
            401..=405 => kind,
            500..=504 => {
                report("the simulator has no quasi-random generators");
                return Err(Failure::NotImplemented);
            }
            _ => return Err(Failure::TypeError),
        };
        let generator = Generator {
            kind,
            is_on_host,
            ..Generator::default()
        };
        Ok(out.set(insert(&mut self.libraries.generators, generator))?)
    }

    /// Any count will do, even an odd one of normal numbers.
    fn generate(
        &mut self,
        handle: Handle,
        Cell(element, address): Cell,
        count: u64,
        distribution: Distribution,
    ) -> Status {
        let generator = *self.generator(handle)?;
        self.generator(handle)?.drawn += count;
        let fill = move |rt: &Runtime| {
            if !generator.is_on_host && count > 0 {
                Cell(element, address).check(rt, count as usize * element.bytes());
            }
            for index in 0..count {
                let value = Complex::real(generator.draw(distribution, index));
                // SAFETY: checked on the device. On the host it is the caller's array, and the call
                // has not returned.
                unsafe { element.store(address + index * element.bytes() as u64, value) };
            }
        };
        if generator.is_on_host {
            fill(self);
            return Ok(());
        }
        Ok(self.enqueue_routine(generator.stream, None, fill)?)
    }
}

library_exports! {
    fn hiprandCreateGenerator(rt, out: Ptr<Handle>, kind: u32) {
        rt.create_generator(out, kind, false)
    }

    fn hiprandCreateGeneratorHost(rt, out: Ptr<Handle>, kind: u32) {
        rt.create_generator(out, kind, true)
    }

    fn hiprandDestroyGenerator(rt, generator: Handle) {
        let existed = rt.libraries.generators.remove(&generator).is_some();
        ensure(existed || generator == 0, Failure::NotInitialized)
    }

    fn hiprandGetVersion(rt, version: Ptr<i32>) {
        Ok(version.set(if rt.is_hip7() { 400_100 } else { 300_200 })?)
    }

    fn hiprandSetStream(rt, generator: Handle, stream: Handle) {
        rt.generator(generator).map(|generator| generator.stream = stream)
    }

    fn hiprandSetPseudoRandomGeneratorSeed(rt, generator: Handle, seed: u64) {
        rt.generator(generator).map(|it| (it.seed, it.drawn) = (seed, 0))
    }

    fn hiprandSetGeneratorOffset(rt, generator: Handle, offset: u64) {
        let generator = rt.generator(generator)?;
        ensure(![MTGP32, MT19937].contains(&generator.kind), Failure::TypeError)?;
        (generator.offset, generator.drawn) = (offset, 0);
        Ok(())
    }

    fn hiprandSetGeneratorOrdering(rt, generator: Handle, ordering: u32) {
        const SEEDED: u32 = 102;
        const DYNAMIC: u32 = 104;
        const QUASI: u32 = 201;
        let generator = rt.generator(generator)?;
        let is_taken = match ordering {
            SEEDED => generator.kind == XORWOW,
            DYNAMIC => generator.kind != MT19937 && !generator.is_on_host,
            100 | 101 | 103 => true,
            QUASI => false,
            _ => return Err(Failure::TypeError),
        };
        ensure(is_taken, Failure::OutOfRange).map(|()| generator.drawn = 0)
    }

    fn hiprandGenerateSeeds(rt, generator: Handle) {
        rt.generator(generator).map(drop)
    }

    fn hiprandGenerate(rt, generator: Handle, output: u64, count: u64) {
        rt.generate(generator, Cell(Element::I32, output), count, Distribution::Bits)
    }
}

macro_rules! distributions {
    ($($element:ident $type:ty: $uniform:ident, $normal:ident, $log_normal:ident;)*) => {
        library_exports! {$(
            fn $uniform(rt, generator: Handle, output: u64, count: u64) {
                let distribution = Distribution::Uniform;
                rt.generate(generator, Cell(Element::$element, output), count, distribution)
            }

            fn $normal(rt, generator: Handle, output: u64, count: u64, mean: $type, spread: $type) {
                let distribution = Distribution::Normal(mean.into(), spread.into());
                rt.generate(generator, Cell(Element::$element, output), count, distribution)
            }

            fn $log_normal(
                rt, generator: Handle, output: u64, count: u64, mean: $type, spread: $type,
            ) {
                let distribution = Distribution::LogNormal(mean.into(), spread.into());
                rt.generate(generator, Cell(Element::$element, output), count, distribution)
            }
        )*}
    };
}

distributions! {
    F32 f32: hiprandGenerateUniform, hiprandGenerateNormal, hiprandGenerateLogNormal;
    F64 f64: hiprandGenerateUniformDouble, hiprandGenerateNormalDouble,
        hiprandGenerateLogNormalDouble;
}
