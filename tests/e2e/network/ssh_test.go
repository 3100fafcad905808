package network

import (
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

// startSSH gives the user an agent with two keys, and an alias "forge" for a
// real sshd that greets each key by its name. It returns the sshd's address.
func startSSH(t *testing.T, e *harness.Env) string {
	listener := listen(t, lanHost)
	port := portOf(listener.Addr().String())
	e.Write("~/dotfiles/ssh", "\uFEFFInclude conf.d/*\r\nMatch exec \"echo secret-command\"\r\n  User nobody\r\n")
	e.Write("~/.ssh/conf.d/forge", fmt.Sprintf("Host forge\n  HostName=%s\n  Port %s # sshd\n  IdentityFile ~/.ssh/work\n"+
		"  SetEnv TOKEN=secret-value\n  BatchMode yes\nHost behind\n  HostName %[1]s\n  Port %[2]s\n  ProxyJump forge\n", lanHost, port))
	e.Sh(`cd ~/.ssh; ln -s ../dotfiles/ssh config
		for key in private work ../../host; do ssh-keygen -q -t ed25519 -N '' -C "$key-key" -f $key; done
		for key in private work; do echo "environment=\"KEY=$key\" $(cat $key.pub)"; done >../../authorized
		echo "[` + lanHost + `]:` + port + ` $(cat ../../host.pub)" >known_hosts`)
	config := e.Write(e.Root+"/sshd_config", fmt.Sprintf("HostKey %s/host\nAuthorizedKeysFile %[1]s/authorized\n"+
		"StrictModes no\nPermitUserEnvironment yes\nPasswordAuthentication no\nKexAlgorithms curve25519-sha256\n", e.Root))
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			socket := assert.Must(conn.(*net.TCPConn).File())
			conn.Close()
			sshd := exec.Command("/usr/sbin/sshd", "-i", "-f", config)
			sshd.Stdin, sshd.Stdout = socket, socket
			go func() { _ = sshd.Run(); socket.Close() }() // the client reports a failure
		}
	}()
	e.Setenv("SSH_AUTH_SOCK", e.Root+"/run/agent")
	e.Start(e.Command("ssh-agent", "-D", "-a", e.Getenv("SSH_AUTH_SOCK"))).Await("SSH_AUTH_SOCK")
	e.Sh("ssh-add -q ~/.ssh/private ~/.ssh/work")
	return listener.Addr().String()
}

func TestSSHPushes(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"--net host", "--allow-host SSHD", "--allow-host SSHD --blacklist"} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			e := harness.New(t)
			repo, sshd := bareRepo(e, "app"), startSSH(t, e)
			sh(e, fmt.Sprintf(cloneAndPush, "forge:"+repo)+`ssh forge 'echo key=$KEY'; ssh behind echo jumped; cat ~/.ssh/*`,
				strings.Fields("--ssh "+strings.Replace(flags, "SSHD", sshd, 1))...).OK().
				Prints("key=work", "jumped").Omits("PRIVATE KEY", "secret-value", "secret-command")
			e.Run("git", "-C", repo, "log", "-1", "--format=%s").Prints("pushed")
		})
	}
}

func TestSSHNeedsBothFlags(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	sshd := startSSH(t, e)
	sh(e, "ssh forge true", "--ssh", "--net", "public").Fails().Says("allow it with --allow-host " + sshd)
	sh(e, "ssh -o StrictHostKeyChecking=no -o BatchMode=yes ssh://"+sshd+" true", "--allow-host", sshd).Fails().Says("Permission denied")
}

func TestSSHAgentOnlyListsAndSigns(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	startSSH(t, e)
	e.Sh("ssh-keygen -q -t ed25519 -N '' -C planted -f planted; cp ~/.ssh/work.pub .")
	const script = `ssh-add -T work.pub && echo signs; for change in planted "-d work.pub" -D; do ssh-add $change || echo failed; done`
	sh(e, script, "--ssh", "--net", "none").OK().Prints("signs\nfailed\nfailed\nfailed\n")
	e.Run("ssh-add", "-l").Prints("private-key", "work-key").Omits("planted")

	e.Run("sh", "-c", script).Omits("failed")
	e.Run("ssh-add", "-l").Prints("no identities")
}

func TestSSHOnAnImage(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	sshd := startSSH(t, e)
	e.Sh(`mkdir -p ~/image/bin ~/image/etc/ssh/ssh_config.d; cd ~/image; cp /bin/sh /usr/bin/ssh bin
		cp --parents $(ldd bin/* | grep -o ' /[^ ]*\|	/[^ ]*' | sort -u) .
		echo 'Include /etc/ssh/ssh_config.d/*' >etc/ssh/ssh_config; echo 'SendEnv LANG' >etc/ssh/ssh_config.d/lang
		tar -cf - . | sylph-sbx image import tiny -`)
	for _, flags := range []string{"--net host", "--allow-host " + sshd} {
		sh(e, "ssh forge 'echo key=$KEY'", strings.Fields("--image tiny --ssh "+flags)...).OK().Prints("key=work")
	}
}
