package harness

import (
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
)

// The bucket that tests use, and the keys that SeaweedFS accepts.
const (
	S3Bucket    = "history"
	S3AccessKey = "test"
	S3SecretKey = "not-a-secret"
)

// S3Variables are all the environment of SeaweedFS and of its clients.
var S3Variables = []string{
	"AWS_ACCESS_KEY_ID=" + S3AccessKey, "AWS_SECRET_ACCESS_KEY=" + S3SecretKey, "AWS_EC2_METADATA_DISABLED=true",
}

// Seaweed returns the command of an S3 server that listens at ip and has its files in dir. It is killed with
// the thread that starts it. A wrapper, such as nsenter, goes before it.
func Seaweed(ctx context.Context, dir, ip string, wrapper ...string) (*exec.Cmd, error) {
	tools, err := Install(ctx, "seaweedfs")
	if err != nil {
		return nil, err
	}
	args := slices.Concat(wrapper, []string{
		filepath.Join(tools, "weed"), "-logtostderr", "server", "-dir=" + dir, "-ip=" + ip, "-ip.bind=" + ip,
		"-s3", "-s3.ip.bind=" + ip, "-s3.port.iceberg=0", "-s3.iam=false",
		"-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.minFreeSpace=100MiB",
		"-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock",
	})
	weed := exec.CommandContext(ctx, args[0], args[1:]...)
	weed.Dir, weed.Env, weed.SysProcAttr = dir, S3Variables, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return weed, nil
}
