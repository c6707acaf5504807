//! From a kernel to OpenCL C.
//!
//! The printer chooses every name, in the order of the text, so kernels that differ only in their
//! names print alike. Each operation gets a statement of its own, since OpenCL may contract floats
//! only within one. A vector of conditions is printed as `int`s that are -1 or 0.

use crate::ir::{
    Binary, Fence, Kernel, Lane, MemoryId, Op, Parameter, Place, Space, Statement, Value, walk,
};
use crate::types::{Numeric, Scalar};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

/// A work-item reads what it has written to a texture only after this.
const TEXTURE_FENCE: &str =
    "atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel, memory_scope_work_item);";

/// OpenCL's own function does nothing on PoCL, which compiles for the CPU directly.
const PREFETCH: &str = "static inline void halide_ze_prefetch(const __global void *address) {
#ifdef __x86_64__
 __builtin_prefetch((const void *)(size_t)address);
#else
 prefetch((const __global char *)address, 1);
#endif
}
";

pub fn print(kernel: &Kernel, name: &str) -> String {
    let mut printer = Printer {
        kernel,
        text: String::new(),
        depth: 1,
        numbers: vec![0; kernel.values().len()],
        memory_numbers: vec![0; kernel.memories().len()],
        names_given: 0,
        has_barrier: kernel.body.iter().any(Statement::has_barrier),
        prefetches: false,
        typedefs: BTreeSet::new(),
        scalars_of_mixed: mixed_memories(kernel),
    };
    let scalars = printer.scalars_of_mixed.values().flatten();
    printer.typedefs.extend(scalars.map(|&scalar| (scalar.into(), scalar.size())));
    let parameters: Vec<_> =
        kernel.parameters.iter().map(|&each| printer.parameter(each)).collect();
    printer.block(&kernel.body);

    let mut text = String::from(if printer.prefetches { PREFETCH } else { "" });
    if let Some([x, y, z]) = kernel.group {
        let _ = writeln!(text, "__attribute__((reqd_work_group_size({x}, {y}, {z})))");
    }
    if kernel.is_vectorised {
        text += "__attribute__((vec_type_hint(float16)))\n";
    }
    let _ = writeln!(text, "__kernel void {name}(\n {})\n{{", parameters.join(",\n "));
    for (ty, alignment) in &printer.typedefs {
        let may_alias = if ty.is_vector() { "" } else { ", may_alias" };
        let _ = writeln!(
            text,
            " typedef {ty} __attribute__((aligned({alignment}){may_alias})) {ty}_a{alignment};"
        );
    }
    text + &printer.text + "}\n"
}

/// The written memories that are accessed as several types, with those types. A C compiler takes accesses
/// of different types to be independent, and a form may have no barrier left between them.
fn mixed_memories(kernel: &Kernel) -> BTreeMap<MemoryId, BTreeSet<Scalar>> {
    let (mut types, mut written) = (BTreeMap::<_, BTreeSet<_>>::new(), BTreeSet::new());
    walk(&kernel.body, &mut |statement| {
        written.extend(statement.written());
        if let Some((place, ty)) = kernel.access(statement) {
            types.entry(place.memory).or_default().insert(ty.scalar);
        }
        if let Statement::AtomicUpdate { place, old, .. } = statement {
            types.entry(place.memory).or_default().insert(kernel[*old].ty.scalar.unsigned());
        }
    });
    types.retain(|memory, types| types.len() > 1 && written.contains(memory));
    types
}

struct Printer<'a> {
    kernel: &'a Kernel,
    text: String,
    depth: usize,
    numbers: Vec<u32>,
    memory_numbers: Vec<u32>,
    names_given: u32,
    has_barrier: bool,
    prefetches: bool,
    /// Each with its alignment: the vectors that are moved with less than their own, and the scalars of
    /// mixed memories. Compilers take any vector to alias other types.
    typedefs: BTreeSet<(Numeric, usize)>,
    scalars_of_mixed: BTreeMap<MemoryId, BTreeSet<Scalar>>,
}

/// The type that a value has in the text.
fn spelled(ty: Numeric) -> Numeric {
    if ty.scalar == Scalar::Bool && ty.is_vector() { Scalar::Int.times(ty.lanes) } else { ty }
}

fn constant(ty: Scalar, held: i64) -> String {
    match ty {
        Scalar::Bool => (held != 0).to_string(),
        Scalar::Int if held == i32::MIN.into() => "(-2147483647 - 1)".into(),
        Scalar::Int if held < 0 => format!("({held})"),
        Scalar::Int => held.to_string(),
        Scalar::Float => format!("as_float({held:#x}u)"),
        Scalar::Half | Scalar::Double => format!("({ty})as_float({held:#x}u)"),
        Scalar::Long | Scalar::ULong => format!("({ty}){held:#x}ul"),
        _ => format!("({ty}){held}"),
    }
}

/// The suffix of the functions that read and write such texels, and the type that they transfer.
fn texel_kind(ty: Scalar) -> (&'static str, Scalar) {
    match ty {
        _ if ty.is_float() => ("f", Scalar::Float),
        _ if ty.is_unsigned() || ty == Scalar::Bool => ("ui", Scalar::UInt),
        _ => ("i", Scalar::Int),
    }
}

impl Printer<'_> {
    fn line(&mut self, line: std::fmt::Arguments) {
        let _ = writeln!(self.text, "{:1$}{line}", "", self.depth.min(16));
    }

    fn next_number(&mut self) -> u32 {
        self.names_given += 1;
        self.names_given
    }

    fn declare(&mut self, value: Value) -> String {
        self.numbers[value.index()] = self.next_number();
        format!("{} {}", spelled(self.ty(value)), self.name(value))
    }

    fn declare_memory(&mut self, memory: MemoryId) -> String {
        self.memory_numbers[memory.index()] = self.next_number();
        self.memory(memory)
    }

    fn ty(&self, value: Value) -> Numeric {
        self.kernel[value].ty
    }

    fn name(&self, value: Value) -> String {
        match self.kernel[value].op {
            Op::Constant(held) => constant(self.ty(value).scalar, held),
            _ => format!("v{}", self.numbers[value.index()]),
        }
    }

    fn names(&self, values: &[Value]) -> String {
        values.iter().map(|&value| self.name(value)).collect::<Vec<_>>().join(", ")
    }

    fn memory(&self, memory: MemoryId) -> String {
        format!("m{}", self.memory_numbers[memory.index()])
    }

    fn space(&self, memory: MemoryId) -> &'static str {
        match self.kernel[memory].space {
            Space::Shared => "__local",
            Space::Private(_) => "__private",
            Space::Global | Space::Texture(_) => "__global",
        }
    }

    fn parameter(&mut self, parameter: Parameter) -> String {
        let id = match parameter {
            Parameter::Scalar(value) => return format!("const {}", self.declare(value)),
            Parameter::Memory(id) => id,
        };
        let (memory, name) = (&self.kernel[id], self.declare_memory(id));
        // LLVM assumes that no call, not even a barrier, changes memory behind a `restrict`
        // pointer.
        let is_exchanged = !memory.is_read_only && self.has_barrier;
        let restrict = if memory.is_restricted && !is_exchanged { "restrict " } else { "" };
        match memory.space {
            Space::Texture(rank) if memory.is_read_only => {
                format!("__read_only image{rank}d_t {name}")
            }
            Space::Texture(rank) if memory.is_write_only => {
                format!("__write_only image{rank}d_t {name}")
            }
            Space::Texture(rank) => format!("__read_write image{rank}d_t {name}"),
            // The driver aligns it to this type, which is as wide as Halide's.
            Space::Shared => format!("__local int16 *{restrict}{name}"),
            _ if memory.is_read_only => {
                format!("__global const {} *{restrict}{name}", memory.element)
            }
            _ => format!("__global {} *{restrict}{name}", memory.element),
        }
    }

    fn block(&mut self, block: &[Statement]) {
        block.iter().for_each(|statement| self.statement(statement));
    }

    fn indented(&mut self, block: &[Statement]) {
        self.depth += 1;
        self.block(block);
        self.depth -= 1;
    }

    fn loop_head(&mut self, counter: Value, start: &str, end: Value) -> String {
        let (declared, name) = (self.declare(counter), self.name(counter));
        format!("for ({declared} = {start}; {name} < {}; {name}++) {{", self.name(end))
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::If { condition, then, otherwise } => {
                self.line(format_args!("if ({}) {{", self.name(*condition)));
                self.indented(then);
                if !otherwise.is_empty() {
                    self.line(format_args!("}} else {{"));
                    self.indented(otherwise);
                }
                self.line(format_args!("}}"));
            }
            Statement::For { counter, start, end, body } => {
                let head = self.loop_head(*counter, &self.name(*start), *end);
                self.line(format_args!("{head}"));
                self.indented(body);
                self.line(format_args!("}}"));
            }
            Statement::Roles { counters, counts, body } => {
                let heads = [2, 1, 0].map(|axis| self.loop_head(counters[axis], "0", counts[axis]));
                self.line(format_args!("{}", heads.join(" ")));
                self.indented(body);
                self.line(format_args!("}} }} }}"));
            }
            Statement::AtomicUpdate { place, old, body, new } => {
                self.exchange(place, *old, body, *new)
            }
            simple => self.simple_statement(simple),
        }
    }

    /// Kept out of [`Self::statement`], whose frame is on the stack once for each level of nesting.
    #[inline(never)]
    fn simple_statement(&mut self, statement: &Statement) {
        let text = match statement {
            Statement::Let(value) => {
                let operation = self.operation(*value);
                format!("{} = {operation};", self.declare(*value))
            }
            Statement::Allocate(id) => {
                let (memory, name) = (&self.kernel[*id], self.declare_memory(*id));
                let Space::Private(length) = memory.space else { return };
                format!("{} {name}[{length}];", memory.element)
            }
            Statement::Store { place, value } => self.store(place, *value),
            Statement::WriteTexel { memory, coordinates, value } => {
                let (ending, channel) = texel_kind(self.ty(*value).scalar);
                let fence = if self.kernel[*memory].is_write_only { "" } else { TEXTURE_FENCE };
                let (texel, value) = (self.texel(*memory, coordinates), self.name(*value));
                format!(
                    "write_image{ending}({texel}, ({channel}4)(({channel}){value}, 0, 0, 0));{fence}"
                )
            }
            Statement::AtomicAdd { place, value } => {
                let ty = self.ty(*value).scalar;
                let function = if ty.size() == 8 { "atom_add" } else { "atomic_add" };
                format!("{function}({}, {});", self.atomic_address(place, ty), self.name(*value))
            }
            Statement::Prefetch { place, ty } => {
                self.prefetches = true;
                format!(
                    "halide_ze_prefetch({});",
                    self.address(place, *ty, place.start().unwrap_or_default())
                )
            }
            Statement::Barrier(Fence { shared, global }) => {
                let shared = if *shared { " | CLK_LOCAL_MEM_FENCE" } else { "" };
                let global = if *global { " | CLK_GLOBAL_MEM_FENCE" } else { "" };
                format!("barrier(0{global}{shared});")
            }
            _ => return,
        };
        self.line(format_args!("{text}"));
    }

    #[inline(never)]
    fn exchange(&mut self, place: &Place, old: Value, body: &[Statement], new: Value) {
        let ty = self.ty(old).scalar;
        let bits = ty.unsigned();
        let function = if ty.size() == 8 { "atom_cmpxchg" } else { "atomic_cmpxchg" };
        let (address, number) = (self.atomic_address(place, bits), self.next_number());
        self.line(format_args!("{bits} seen{number} = *{address};"));
        self.line(format_args!("{bits} expected{number};"));
        self.line(format_args!("do {{"));
        let declared = self.declare(old);
        self.line(format_args!(" expected{number} = seen{number};"));
        self.line(format_args!(" {declared} = as_{ty}(expected{number});"));
        self.indented(body);
        let new = self.name(new);
        self.line(format_args!(
            " seen{number} = {function}({address}, expected{number}, as_{bits}({new}));"
        ));
        self.line(format_args!("}} while (seen{number} != expected{number});"));
    }

    /// The address of an element. The offset is added to the pointer, where it cannot overflow an
    /// `int`.
    fn address(&self, place: &Place, ty: Scalar, offset: i32) -> String {
        let (space, memory) = (self.space(place.memory), self.memory(place.memory));
        let offset = if offset == 0 { String::new() } else { format!(" + {offset}") };
        let may_alias =
            self.scalars_of_mixed.get(&place.memory).is_some_and(|all| all.contains(&ty));
        let ty = if may_alias { format!("{ty}_a{}", ty.size()) } else { ty.to_string() };
        format!("(({space} {ty} *){memory} + {}{offset})", self.name(place.index))
    }

    /// Where the lanes start, if they can be moved at once. `vload3` and `vstore3` cannot be told of aliases.
    fn start_of_whole(&self, place: &Place, ty: Numeric) -> Option<i32> {
        place
            .start()
            .filter(|_| ty.lanes != 3 || !self.scalars_of_mixed.contains_key(&place.memory))
    }

    fn atomic_address(&self, place: &Place, ty: Scalar) -> String {
        let address = self.address(place, ty, place.start().unwrap_or_default());
        format!("(volatile {} {ty} *){address}", self.space(place.memory))
    }

    /// The vector or scalar at `start`, as an lvalue. It must not have 3 lanes.
    fn whole(&mut self, place: &Place, ty: Numeric, start: i32) -> String {
        let (space, address) = (self.space(place.memory), self.address(place, ty.scalar, start));
        // A private array is declared with its elements' alignment only.
        let is_private = self.kernel[place.memory].is_private();
        let alignment = if is_private { ty.scalar.size() } else { place.alignment };
        if !ty.is_vector() {
            format!("*{address}")
        } else if alignment >= ty.size() {
            format!("*({space} {ty} *){address}")
        } else {
            self.typedefs.insert((ty, alignment));
            format!("*({space} {ty}_a{alignment} *){address}")
        }
    }

    fn load(&mut self, place: &Place, ty: Numeric) -> String {
        // An aligned word cannot straddle the end of a page, so its unused lanes are safe to read.
        let is_used = |word: Option<&[Option<i32>]>| {
            word.is_some_and(|word| word.iter().any(Option::is_some))
        };
        let words = || place.offsets.chunks((place.alignment / ty.scalar.size()).max(1));
        let is_safe = is_used(words().next()) && is_used(words().next_back());
        match self.start_of_whole(place, ty).filter(|_| is_safe) {
            Some(start) if ty.lanes == 3 => {
                format!("vload3(0, {})", self.address(place, ty.scalar, start))
            }
            Some(start) => self.whole(place, ty, start),
            None => {
                let lane = |offset: &Option<i32>| match offset {
                    Some(offset) => format!("*{}", self.address(place, ty.scalar, *offset)),
                    None => format!("({})0", ty.scalar),
                };
                format!("({ty})({})", place.offsets.iter().map(lane).collect::<Vec<_>>().join(", "))
            }
        }
    }

    fn store(&mut self, place: &Place, value: Value) -> String {
        let (ty, name) = (self.ty(value), self.name(value));
        match self.start_of_whole(place, ty).filter(|_| place.uses_every_lane()) {
            Some(start) if ty.lanes == 3 => {
                format!("vstore3({name}, 0, {});", self.address(place, ty.scalar, start))
            }
            Some(start) => format!("{} = {name};", self.whole(place, ty, start)),
            None => {
                let stores = place.offsets.iter().enumerate().filter_map(|(lane, offset)| {
                    Some(format!(
                        "*{} = {name}.s{lane:X};",
                        self.address(place, ty.scalar, (*offset)?)
                    ))
                });
                stores.collect::<Vec<_>>().join(" ")
            }
        }
    }

    fn texel(&self, memory: MemoryId, coordinates: &[Value]) -> String {
        let (memory, list) = (self.memory(memory), self.names(coordinates));
        match coordinates.len() {
            1 => format!("{memory}, {list}"),
            2 => format!("{memory}, (int2)({list})"),
            _ => format!("{memory}, (int4)({list}, 0)"),
        }
    }

    /// A vector's mask as another width of integer.
    fn resized_mask(mask: String, from: Scalar, to: Numeric) -> String {
        let to = to.scalar.signed().times(to.lanes);
        if from.size() == to.scalar.size() { mask } else { format!("convert_{to}({mask})") }
    }

    fn operation(&mut self, value: Value) -> String {
        let ty = self.ty(value);
        match &self.kernel[value].op {
            Op::Constant(_) | Op::Argument(_) | Op::Bound => self.name(value),
            Op::Id(id, axis) => format!("{}({axis})", id.function()),
            Op::Binary(op @ (Binary::Min | Binary::Max), pair) => {
                format!("{}({})", op.symbol(), self.names(pair))
            }
            // C would multiply these as `int`s, which can overflow.
            Op::Binary(Binary::Mul, [a, b]) if ty == Scalar::UShort.into() => {
                format!("(uint){} * {}", self.name(*a), self.name(*b))
            }
            Op::Binary(op, [a, b]) => {
                format!("{} {} {}", self.name(*a), op.symbol(), self.name(*b))
            }
            Op::Compare(comparison, [a, b]) => {
                let test = format!("{} {} {}", self.name(*a), comparison.symbol(), self.name(*b));
                match ty.is_vector() {
                    true => Self::resized_mask(test, self.ty(*a).scalar, spelled(ty)),
                    false => test,
                }
            }
            Op::Not(operand) if ty == Scalar::Bool.into() => format!("!{}", self.name(*operand)),
            Op::Not(operand) => format!("~{}", self.name(*operand)),
            Op::Select([condition, then, otherwise]) => {
                let test = match self.ty(*condition).is_vector() {
                    true => Self::resized_mask(self.name(*condition), Scalar::Int, spelled(ty)),
                    false => self.name(*condition),
                };
                format!("{test} ? {} : {}", self.name(*then), self.name(*otherwise))
            }
            Op::Convert(operand) if !ty.is_vector() => format!("({ty}){}", self.name(*operand)),
            Op::Convert(operand) => {
                let sign = if self.ty(*operand).scalar == Scalar::Bool { "-" } else { "" };
                format!("convert_{ty}({sign}{})", self.name(*operand))
            }
            Op::Reinterpret(operand) => format!("as_{ty}({})", self.name(*operand)),
            Op::Call(function, arguments) => format!("{function}({})", self.names(arguments)),
            Op::Lanes(lanes) => self.lanes(lanes, ty),
            Op::Any(operand) => format!("any({})", self.name(*operand)),
            Op::Load(place) => self.load(place, ty),
            Op::Texel(memory, coordinates) => {
                let ending = texel_kind(ty.scalar).0;
                format!("read_image{ending}({}).s0", self.texel(*memory, coordinates))
            }
        }
    }

    /// Neighbouring lanes of one vector become one swizzle.
    fn lanes(&self, lanes: &[Lane], ty: Numeric) -> String {
        let is_splat = lanes.iter().all(|&lane| lane == lanes[0]);
        let mut rest = if is_splat { &lanes[..1] } else { lanes };
        let mut parts = Vec::new();
        while let Some(&Lane { of, .. }) = rest.first() {
            let name = self.name(of);
            let (part, length) = if self.ty(of).is_vector() {
                let run = rest.iter().take_while(|lane| lane.of == of).count();
                let length = 1 << run.ilog2();
                let digits: String =
                    rest[..length].iter().map(|lane| format!("{:X}", lane.at)).collect();
                (format!("{name}.s{digits}"), length)
            } else if ty.scalar == Scalar::Bool {
                (format!("-(int){name}"), 1)
            } else {
                (name, 1)
            };
            parts.push(part);
            rest = &rest[length..];
        }
        format!("({})({})", spelled(ty), parts.join(", "))
    }
}
