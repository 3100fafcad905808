package e2e

import (
	"testing"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

func TestOnlyNamedDescriptorsPass(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	bash := func(script string) harness.Result { return e.Run("bash", "-ec", script) }
	bash(`sylph-sbx -- diff <(seq 100000) --to-file=<(seq 100000); echo same`).OK().Prints("same")
	bash(`seq 100000 | sylph-sbx tee >(wc -l >&2) >/dev/null; wait $!`).OK().Says("100000")
	bash(`ulimit -Sn 64; sylph-sbx cat <(echo last)`).OK().Prints("last")
	bash(`for n in $(seq 3 12); do eval "exec $n< <(echo $n)"; done; sylph-sbx paste $(seq -f /dev/fd/%g 12 -1 3)`).OK().
		Prints("12\t11\t10\t9\t8\t7\t6\t5\t4\t3")
	bash(`sylph-sbx head -n 1 <(yes)`).OK().Prints("y")
	bash(`sylph-sbx sh -c 'yes >$0' >(head -n 1) || echo "status $?"`).Prints("y\n", "status 141").Omits("cut off")

	e.Write("../note", "outside\n")
	bash(`sylph-sbx sh -c 'cat /dev/fd/7' 7<../note`).OK().Prints("outside")
	bash(`sylph-sbx sh -c 'cat <&7' 7<../note`).Fails().Omits("outside\n")
	bash(`sylph-sbx ls /dev/fd/7/ 7<..`).Fails().Says("/dev/fd/7 stays outside")
}

func TestANamedDescriptorLeadsOneWay(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	const reopen = ` sh -c 'echo changed >>/dev/fd/7' 7<../note`
	e.Write("../note", "")
	e.Sh("sylph-sbx" + reopen + " || true")
	assert.Equal(t, "the file after a job", e.Read("../note"), "")
	e.Sh(reopen)
	assert.Equal(t, "the file after a bare command", e.Read("../note"), "changed\n")
}

func TestAJobSharesMakesJobserver(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Write("Makefile", "all:\n\t+sylph-sbx $(MAKE) -C sub\n")
	// Each recipe waits for the other, so they end only with a second token.
	e.Write("sub/Makefile", "all: a b\na b:\n\ttouch $@.ready; until [ -e a.ready -a -e b.ready ]; do sleep 0.05; done; echo $(MODE)\n")
	e.Run("make", "-s", "-j2", "MODE=release").OK().Prints("release\nrelease\n").Omits("jobserver")

	e.Sh(`mkfifo ../tokens; exec 8<>../tokens; printf + >&8
		! sylph-sbx test -e "$PWD/../tokens"
		MAKEFLAGS="-j2 --jobserver-auth=fifo:$(realpath ../tokens)" sylph-sbx sh -c 'head -c 1 <$0 >got; printf = >$0' $(realpath ../tokens)
		test "$(cat got)$(head -c 1 <&8)" = +=`)

	// Descriptors that a stale variable names are some other program's.
	e.Run("sh", "-c", `MAKEFLAGS=--jobserver-auth=7,8 sylph-sbx sh -c 'echo out >&8' 7</dev/null 8>&1`).Fails().Omits("out\n")
}
