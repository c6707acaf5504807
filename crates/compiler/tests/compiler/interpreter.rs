//! Runs a kernel that computes with integers alone, and whose items exchange nothing.

use halide_ze_compiler::DeviceGrid;
use halide_ze_compiler::ir::{Id, Kernel, Op, Parameter, Place, Statement, Value};

pub enum Argument {
    Int(i64),
    Buffer(Vec<i64>),
}

/// A value has at most so many lanes.
type Lanes = [i64; 16];

struct Interpreter<'a> {
    kernel: &'a Kernel,
    values: Vec<Lanes>,
    memories: Vec<Vec<i64>>,
    group: [u32; 3],
    item: [u32; 3],
}

/// Gives what each memory holds at the end, in the order of the parameters. An access outside one panics.
pub fn run(kernel: &Kernel, grid: DeviceGrid, arguments: Vec<Argument>) -> Vec<Vec<i64>> {
    let values = kernel.values().map(|value| match kernel[value].op {
        Op::Constant(number) => [number; 16],
        _ => Lanes::default(),
    });
    let memories = vec![Vec::new(); kernel.memories().len()];
    let mut interpreter =
        Interpreter { kernel, values: values.collect(), memories, group: [0; 3], item: [0; 3] };
    assert_eq!(kernel.parameters.len(), arguments.len());
    for (parameter, argument) in kernel.parameters.iter().zip(arguments) {
        match (*parameter, argument) {
            (Parameter::Scalar(value), Argument::Int(number)) => {
                interpreter.values[value.index()] = [number; 16];
            }
            (Parameter::Memory(memory), Argument::Buffer(elements)) => {
                interpreter.memories[memory.index()] = elements;
            }
            _ => panic!("{parameter:?} has an argument of another kind"),
        }
    }
    for group in positions(grid.groups) {
        for item in positions(grid.group) {
            (interpreter.group, interpreter.item) = (group, item);
            interpreter.block(&kernel.body);
        }
    }
    interpreter.memories
}

/// Every position in a box, with x fastest.
pub fn positions([width, height, depth]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..width * height * depth)
        .map(move |at| [at % width, at / width % height, at / width / height])
}

impl Interpreter<'_> {
    fn block(&mut self, block: &[Statement]) {
        for statement in block {
            match statement {
                Statement::Let(value) => {
                    for lane in 0..self.kernel[*value].ty.lanes {
                        self.values[value.index()][lane] = self.compute(*value, lane);
                    }
                }
                Statement::Store { place, value } => {
                    for lane in 0..place.offsets.len() {
                        if let Some(at) = self.element(place, lane) {
                            self.memories[place.memory.index()][at] = self.get(*value, lane);
                        }
                    }
                }
                Statement::If { condition, then, otherwise } => {
                    self.block(if self.get(*condition, 0) == 0 { otherwise } else { then });
                }
                Statement::For { counter, start, end, body } => {
                    for round in self.get(*start, 0)..self.get(*end, 0) {
                        self.values[counter.index()][0] = round;
                        self.block(body);
                    }
                }
                Statement::Barrier(_) | Statement::Prefetch { .. } => {}
                other => panic!("{other:?} is not interpreted"),
            }
        }
    }

    fn get(&self, value: Value, lane: usize) -> i64 {
        self.values[value.index()][lane.min(self.kernel[value].ty.lanes - 1)]
    }

    fn byte(&self, value: Value, at: usize) -> u8 {
        let size = self.kernel[value].ty.scalar.size();
        self.get(value, at / size).to_le_bytes()[at % size]
    }

    fn element(&self, place: &Place, lane: usize) -> Option<usize> {
        place.offsets[lane].map(|offset| (self.get(place.index, 0) + i64::from(offset)) as usize)
    }

    fn compute(&self, value: Value, lane: usize) -> i64 {
        let scalar = self.kernel[value].ty.scalar;
        scalar.wrap(match &self.kernel[value].op {
            Op::Id(Id::Group, axis) => self.group[*axis].into(),
            Op::Id(Id::Local, axis) => self.item[*axis].into(),
            Op::Reinterpret(a) => {
                let bytes = (0..scalar.size()).map(|at| self.byte(*a, lane * scalar.size() + at));
                bytes.rev().fold(0, |number, byte| number << 8 | i64::from(byte))
            }
            Op::Lanes(lanes) => self.get(lanes[lane].of, lanes[lane].at),
            Op::Any(a) => (0..self.kernel[*a].ty.lanes).any(|at| self.get(*a, at) != 0).into(),
            Op::Load(place) => {
                self.element(place, lane).map_or(0, |at| self.memories[place.memory.index()][at])
            }
            other => other
                .fold(scalar.into(), |operand| Some(self.get(operand, lane)))
                .unwrap_or_else(|| panic!("{other:?} is not interpreted")),
        })
    }
}
