// Numbers, tensors, programs and events, put into words as the text report puts them.

const NUMBERS = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const MEMORIES = {
  hbm: "HBM",
  vmem: "VMEM",
  smem: "SMEM",
  mxu: "the MXU",
  shared: "shared memory",
  tensor: "tensor memory",
  registers: "registers",
};

const grouped = (count) => NUMBERS.format(count);
const joined = (parts, separator = ", ") => parts.filter(Boolean).join(separator);
const tuple = (numbers) => `(${numbers.join(", ")}${numbers.length === 1 ? "," : ""})`;
const subscript = (index) => `[${index.join(", ")}]`;
const inclusive = (start, end) => (end - start > 1 ? `${start}..${end - 1}` : `${start}`);

function counted(count, noun, plural = `${noun}s`) {
  return `${grouped(count)} ${count === 1 ? noun : plural}`;
}

function sizeText(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = clamp(Math.floor(Math.log2(bytes || 1) / 10), 0, units.length - 1);
  const value = bytes / 1024 ** power;
  return `${power > 0 && value < 100 ? Number(value.toFixed(1)) : Math.round(value)} ${units[power]}`;
}

/** Only none and all are shown as 0% and 100%. */
function percent(share) {
  if (share > 0 && share < 0.01) return "<1%";
  return share > 0.99 && share < 1 ? ">99%" : `${Math.round(share * 100)}%`;
}

function placeText({ file, line }) {
  return file ? `${file.split("/").at(-1)}:${line}` : "an unknown line";
}

function tensorName(tensor) {
  return tensor?.name || (tensor && isBareStorage(tensor) ? `storage ${tensor.storage}` : "buffer");
}

/** Whether it was reached through an integer that was cast to a pointer. */
function isBareStorage(tensor) {
  return !tensor.name && tensor.device == null && tensor.element_bytes === 1;
}

function tensorText(launch, tensor) {
  if (isBareStorage(tensor)) return `of ${counted(tensor.storage_bytes, "byte")}`;
  let dense = 1;
  const isStrided = [...tensor.shape.keys()].reverse().some((axis) => {
    const differs = tensor.shape[axis] > 1 && tensor.strides[axis] !== dense;
    dense *= tensor.shape[axis];
    return differs;
  });
  const memory = MEMORIES[tensor.memory];
  return joined(
    [
      `${tensor.dtype ?? ""}${subscript(tensor.shape)}`,
      isStrided && `with strides ${tuple(tensor.strides)}`,
      tensor.array != null && "block",
      memory && `in ${memory}`,
      unitText(launch, tensor) && `on ${unitText(launch, tensor)}`,
    ],
    " ",
  );
}

const variedFields = new WeakMap();

/** The device, core and warpgroup of a task or a tensor, where the launch has several. */
function unitText(launch, owner) {
  if (!variedFields.has(launch)) {
    const fields = ["device", "core", "thread"];
    const varies = (field) => [...launch.tasks, ...launch.tensors].some((each) => each[field]);
    variedFields.set(launch, fields.filter(varies));
  }
  const fields = variedFields.get(launch).filter((field) => owner[field] != null);
  return joined(
    fields.map((field) => {
      if (field === "device") return `device ${deviceText(launch, owner.device)}`;
      if (field === "core") return `${launch.isOnGpu ? "block" : "core"} ${owner.core}`;
      return `${owner.device == null ? "partition" : "warpgroup"} ${owner.thread}`;
    }),
  );
}

function deviceText(launch, device) {
  if (!launch.mesh.length) return device;
  const coordinates = [...launch.mesh].reverse().map(({ name, size }) => {
    const coordinate = device % size;
    device = Math.floor(device / size);
    return `${name}=${coordinate}`;
  });
  return `(${coordinates.reverse().join(", ")})`;
}

function taskText(launch, index) {
  const task = launch.tasks[index];
  if (!task) return "the launch";
  let program = `program ${tuple(task.program)}`;
  if (task.after_grid) program = "after the grid";
  else if (task.device != null) {
    const step = task.program.slice(0, launch.grid.length);
    program = step.length > 0 && `${launch.isOnGpu ? "program" : "grid step"} ${tuple(step)}`;
  }
  return joined([program, unitText(launch, task)]) || "the kernel";
}

function launchText(launch) {
  const outcome = { fault: "fault", unchecked: "unchecked" }[launch.status];
  return joined(
    [
      `${launch.number + 1}. ${launch.kernel}`,
      launch.process > 0 && `process ${launch.process}`,
      launch.trial && "autotune trial",
      outcome ?? (launch.findings.length > 0 && counted(launch.findings.length, "finding")),
    ],
    " · ",
  );
}

/** A tensor or a semaphore as a task sees it, so with its device or core only if that is another. */
function targetText(launch, task, index, slot = null) {
  const tensor = launch.tensors[index];
  if (!tensor) return "no known tensor";
  const name = tensorName(tensor) + (slot !== null && product(tensor.shape) > 1 ? `[${slot}]` : "");
  const differs = (field) => tensor[field] != null && tensor[field] !== launch.tasks[task][field];
  const unit = ["device", "core"].some(differs) && unitText(launch, tensor);
  return joined([tensor.array != null && "the block of", `\`${name}\``, unit && `on ${unit}`], " ");
}

function checkText(operation, event, target) {
  if (operation === "revisit") return `return to a block of ${target} that was written out`;
  if (operation === "unwritten")
    return `${counted(event.lanes, "lane")} of ${target} left unwritten`;
  if (operation === "block") return `a block that is outside ${target}`;
  if (operation === "semaphore") return "a misused semaphore";
  if (event.lanes <= 1) return `a false ${operation}`;
  return `${operation} that is false in ${grouped(event.stray)} of ${counted(event.lanes, "lane")}`;
}

/** Which event it is, in short. */
function stepText(launch, index) {
  const { kind, site, task } = launch.event(index);
  const program = launch.tasks.length > 1 && `of ${taskText(launch, task)}`;
  const { operation, line } = launch.sites[site];
  return joined([kind === "check" ? operation : kind, line > 0 && `at line ${line}`, program], " ");
}

/** What an event does, with names in backticks. */
function eventText(launch, index) {
  const event = launch.event(index);
  const named = (tensor, slot) => targetText(launch, event.task, tensor, slot);
  const lanes = counted(event.lanes, "lane");
  const semaphore = event.semaphore >= 0 && named(event.semaphore, event.slot);
  const operation = launch.sites[event.site]?.operation || event.kind;
  switch (event.kind) {
    case "load":
      return `load of ${lanes} from ${named(event.tensor)}`;
    case "store":
      return `store of ${lanes} to ${named(event.tensor)}`;
    case "atomic":
      return `atomic of ${lanes} on ${named(event.tensor)}`;
    case "copy":
      return joined(
        [
          event.flags & PIPELINED ? "the pipeline's copy" : "copy",
          `from ${named(event.source)} to ${named(event.tensor)}`,
          semaphore && `(signals ${semaphore})`,
          event.flags & NEVER_ENDED && "that no wait covered",
        ],
        " ",
      );
    case "wait":
      return joined(
        [
          operation.startsWith("wait") ? operation : "wait",
          semaphore && event.amount > 0 && `for ${grouped(event.amount)}`,
          semaphore ? `on ${semaphore}` : event.tensor >= 0 && `on ${named(event.tensor)}`,
          event.flags & NEVER_ENDED && "that never ended",
        ],
        " ",
      );
    case "signal":
      return joined(
        [
          operation === "signal" ? operation : `signal (${operation})`,
          `of ${grouped(event.amount)}`,
          semaphore && `to ${semaphore}`,
          event.flags & NEVER_ENDED && "that no wait took",
        ],
        " ",
      );
    case "dot":
      return `dot of ${lanes}, each a sum of ${grouped(event.amount)} products`;
    case "check":
      return checkText(operation, event, named(event.tensor));
    default:
      return operation;
  }
}

function trafficText(traffic) {
  if (!traffic.accesses) return "";
  return joined([
    `${sizeText(traffic.bytes)} moved`,
    `${percent(traffic.maskedShare)} of lanes masked off`,
    traffic.runs > 0 && `contiguous runs of ${sizeText(traffic.runBytes)}`,
  ]);
}
