package imagepods

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/codec/workerenv"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/tracecontext"
	"github.com/ebb-scheduler/ebb/services/kube/internal/eligibility"
	"github.com/ebb-scheduler/ebb/services/kube/internal/keys"
	"github.com/ebb-scheduler/ebb/services/kube/internal/pods"
)

// nobody is the user of a worker whose template and Unix user name none.
const nobody = 65534

// Pod returns a worker's, for a Kubernetes node that has some CPUs and memory left for it. The job decides only the
// image, command, variables and size of one container, which has no privileges unless the template gives it some.
func (l *Launch) Pod(rank int, node string, room work.Resources) *corev1.Pod {
	id, order, template := work.WorkerID{Attempt: l.Job.Order.Attempt, Rank: rank}, l.orderOf(rank), l.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: l.metadata(PodName(id)), Spec: template.Spec}
	pod.Annotations = keys.DoNotEvict()
	pod.Annotations[keys.Worker] = pods.Mark(id)
	addForeign(pod.Labels, template.Labels)
	addForeign(pod.Annotations, template.Annotations)

	spec := &pod.Spec
	worker := takeWorker(spec)
	taken := pods.Size(pods.Requests(pod))
	room.CPUs, room.Memory = room.CPUs-taken.CPUs, room.Memory-taken.Memory
	worker.Image, worker.Args, worker.TerminationMessagePath = order.GetImage(), nil, checkpointFile
	worker.Command, worker.WorkingDir = commandOf(order), workingDirOf(order, &worker)
	worker.Env = append(worker.Env, l.variables(order, l.Job.Order.Nodes[rank])...)
	setResources(&worker, order, room)
	mountVolumes(spec, &worker, Name(id.Attempt), order)
	Confine(spec, &worker, order.GetUnixUser())
	spec.Containers = []corev1.Container{worker}

	spec.RestartPolicy = corev1.RestartPolicyNever
	spec.TerminationGracePeriodSeconds = new(int64(l.Job.Order.Grace / time.Second))
	spec.Hostname, spec.Subdomain, spec.NodeName = pod.Name, Name(id.Attempt), ""
	spec.PriorityClassName = cmp.Or(l.PriorityClass, spec.PriorityClassName)
	spec.Tolerations = append(spec.Tolerations, eligibility.TolerateGPUs())
	spec.Affinity = pods.OnNode(cmp.Or(pods.RequiredAffinity(spec), &corev1.NodeSelector{}).NodeSelectorTerms, node)
	return pod
}

// addForeign copies the labels or annotations that are not Ebb's.
func addForeign(to, from map[string]string) {
	for key, value := range from {
		if !strings.HasPrefix(key, keys.Prefix) {
			to[key] = value
		}
	}
}

// takeWorker takes the worker's container out of a template. Any others become sidecars, so that the pod ends with it.
func takeWorker(spec *corev1.PodSpec) (worker corev1.Container) {
	own := max(0, slices.IndexFunc(spec.Containers, func(c corev1.Container) bool { return c.Name == pods.WorkerContainer }))
	for i, c := range spec.Containers {
		if i == own {
			worker = c
			continue
		}
		c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		spec.InitContainers = append(spec.InitContainers, c)
	}
	// Without a pull, a job could run an image that is on the node only thanks to another team's credentials.
	spec.Containers, worker.Name = nil, pods.WorkerContainer
	worker.ImagePullPolicy = cmp.Or(worker.ImagePullPolicy, corev1.PullAlways)
	return worker
}

// literal keeps the kubelet from replacing $(NAME) in a text.
func literal(text string) string { return strings.ReplaceAll(text, "$", "$$") }

func commandOf(order *ebbv1.WorkerOrder) []string {
	command := order.GetCommand()
	if script := work.Script(order.GetScript().GetText()); script != "" && len(command) > 0 {
		command = slices.Concat(script.Interpreter(), []string{path.Join(filesDir, scriptKey)}, command[1:])
	}
	return codec.Each(command, literal)
}

// workingDirOf keeps to the job's directory only if a volume of the template has it.
func workingDirOf(order *ebbv1.WorkerOrder, worker *corev1.Container) string {
	dir := path.Clean(order.GetWorkingDir())
	for _, mount := range worker.VolumeMounts {
		if strings.HasPrefix(dir+"/", path.Clean(mount.MountPath)+"/") {
			return dir
		}
	}
	return cmp.Or(worker.WorkingDir, scratchDir)
}

// variables leaves the values of the job's own in the Secret, since many more may read a pod.
func (l *Launch) variables(order *ebbv1.WorkerOrder, node work.NodeName) (variables []corev1.EnvVar) {
	env := workerenv.Variables(map[string]string{"HOME": scratchDir, "USER": order.GetUser()}, order, node)
	maps.Copy(env, map[string]string{
		"EBB_SCRATCH":             scratchDir,
		workerenv.ProgramVariable: path.Join(filesDir, programKey),
		workerenv.NoticeVariable:  path.Join(scratchDir, ".ebb-notice.json"),
		work.WorkingVariable:      path.Join(scratchDir, ".ebb-working"),
		work.CheckpointVariable:   checkpointFile,
	})
	if span := order.GetTraceparent(); span != "" {
		env[tracecontext.ParentVariable] = span
	}
	// With these a job could reach other jobs' GPUs. The device plugin sets them for a pod that has some of its own.
	maps.DeleteFunc(env, func(name, _ string) bool { return strings.HasPrefix(name, "NVIDIA_") })
	if len(order.GetDevices()) == 0 {
		env["NVIDIA_VISIBLE_DEVICES"] = "void"
	}
	secretKeys := l.variableKeys()
	for _, name := range slices.Sorted(maps.Keys(env)) {
		variable := corev1.EnvVar{Name: name, Value: literal(env[name])}
		if own, given := order.GetEnv()[name]; given && own == env[name] {
			from := &corev1.SecretKeySelector{Key: secretKeys[name]}
			from.Name = Name(l.Job.Order.Attempt)
			variable = corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: from}}
		}
		variables = append(variables, variable)
	}
	return variables
}

// setResources requests no more than the node has left, which rounding and other pods can make less than the order.
func setResources(worker *corev1.Container, order *ebbv1.WorkerOrder, room work.Resources) {
	requests, limits := corev1.ResourceList{}, corev1.ResourceList{}
	maps.Copy(requests, worker.Resources.Requests)
	maps.Copy(limits, worker.Resources.Limits)
	cpus, memory := min(order.GetCpuMillis(), int64(room.CPUs)), min(order.GetMemoryBytes(), int64(room.Memory))
	requests[corev1.ResourceCPU] = *resource.NewMilliQuantity(max(0, cpus), resource.DecimalSI)
	requests[corev1.ResourceMemory] = *resource.NewQuantity(max(0, memory), resource.BinarySI)
	limits[corev1.ResourceMemory] = *resource.NewQuantity(order.GetMemoryBytes(), resource.BinarySI)
	limits[keys.GPU] = *resource.NewQuantity(int64(len(order.GetDevices())), resource.DecimalSI)
	delete(limits, corev1.ResourceCPU)
	delete(requests, keys.GPU)
	worker.Resources.Requests, worker.Resources.Limits = requests, limits
}

func mountVolumes(spec *corev1.PodSpec, worker *corev1.Container, secret string, order *ebbv1.WorkerOrder) {
	mount := func(name, at string, source corev1.VolumeSource) {
		if !slices.ContainsFunc(worker.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == at }) {
			spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
			worker.VolumeMounts = append(worker.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: at})
		}
	}
	mount("ebb-files", filesDir, corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{
		SecretName: secret, DefaultMode: new(int32(0o555)),
		Items: []corev1.KeyToPath{{Key: programKey, Path: programKey}, {Key: scriptKey, Path: scriptKey}},
	}})
	mount("ebb-scratch", scratchDir, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	mount("ebb-shm", "/dev/shm", corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{
		Medium: corev1.StorageMediumMemory, SizeLimit: resource.NewQuantity(order.GetMemoryBytes(), resource.BinarySI),
	}})
}

// Confine fills in what the template leaves open, as the Pod Security Standard "restricted" requires.
func Confine(spec *corev1.PodSpec, worker *corev1.Container, unixUser string) {
	spec.AutomountServiceAccountToken = cmp.Or(spec.AutomountServiceAccountToken, new(false))
	spec.EnableServiceLinks = new(false)
	pod := cmp.Or(spec.SecurityContext, &corev1.PodSecurityContext{})
	pod.SeccompProfile = cmp.Or(pod.SeccompProfile, &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault})
	own := cmp.Or(worker.SecurityContext, &corev1.SecurityContext{})
	own.RunAsUser = cmp.Or(own.RunAsUser, pod.RunAsUser, new(int64(nobody)))
	own.RunAsGroup = cmp.Or(own.RunAsGroup, pod.RunAsGroup, new(int64(nobody)))
	if id, err := strconv.ParseInt(unixUser, 10, 32); err == nil && id > 0 {
		own.RunAsUser = &id
	}
	own.RunAsNonRoot = new(*own.RunAsUser != 0)
	if own.Privileged == nil || !*own.Privileged {
		own.AllowPrivilegeEscalation = cmp.Or(own.AllowPrivilegeEscalation, new(false))
		own.Capabilities = cmp.Or(own.Capabilities, &corev1.Capabilities{})
		own.Capabilities.Drop = []corev1.Capability{"ALL"}
	}
	spec.SecurityContext, worker.SecurityContext = pod, own
}
