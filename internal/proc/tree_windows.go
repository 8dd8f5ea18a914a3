package proc

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// tree is a job object, which Windows ends when its last handle closes.
type tree struct {
	job  windows.Handle
	once sync.Once
}

func startTree(cmd *exec.Cmd) (*tree, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	t := &tree{job: job}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW}
		cmd.SysProcAttr.CmdLine, err = BatchLine(cmd.Path, cmd.Args[1:])
		if cmd.SysProcAttr.CmdLine != "" {
			cmd.Path = filepath.Join(os.Getenv("SystemRoot"), "System32", "cmd.exe")
		}
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.kill()
		return nil, err
	}
	// Assigning fails for a process that has exited already; Wait reports on that.
	_ = cmd.Process.WithHandle(func(process uintptr) {
		_ = windows.AssignProcessToJobObject(job, windows.Handle(process))
	})
	return t, nil
}

// terminate kills: a process without a console cannot be asked to exit.
func (t *tree) terminate() { t.kill() }

func (t *tree) kill() {
	t.once.Do(func() { _ = windows.CloseHandle(t.job) })
}

func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS | windows.CREATE_NEW_PROCESS_GROUP}
	// An MCP client may hold this process in a job that dies with it. Leave that job, if it allows.
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	err := windows.QueryInformationJobObject(0, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)), nil)
	if err == nil && limits.BasicLimitInformation.LimitFlags&windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK != 0 {
		cmd.SysProcAttr.CreationFlags |= windows.CREATE_BREAKAWAY_FROM_JOB
	}
}
