package vdso

// The stub fills the end of the vDSO. It starts with two numbers, in nanoseconds:
// all that the lab has skipped, and how much of that came before the process's
// machine booted. They are aligned, so a reader never sees half of an update.
const (
	stubSize  = 160
	skippedAt = 0
	baseAt    = 8
	codeAt    = 16
)

// entries says where in the stub each function of the vDSO goes on.
var entries = map[string]int64{"__vdso_clock_gettime": 0x10, "__vdso_gettimeofday": 0x5d, "__vdso_time": 0x7e}

// code is for amd64.
var code = []byte{
	// clock_gettime(clock: edi, timespec: rsi)
	0xb8, 0xe4, 0, 0, 0, //                      mov  eax, SYS_clock_gettime
	0x0f, 0x05, //                               syscall
	0x85, 0xc0, //                               test eax, eax
	0x75, 0x41, //                               jnz  done
	0x83, 0xff, 0x0c, //                         cmp  edi, 12
	0x73, 0x3c, //                               jae  done          ; a process's CPU time
	0x4c, 0x8b, 0x05, 0xd9, 0xff, 0xff, 0xff, // mov  r8, [skipped]
	0xb9, 0x21, 0x09, 0, 0, //                   mov  ecx, the clocks that tell the date
	0x0f, 0xa3, 0xf9, //                         bt   ecx, edi
	0x72, 0x11, //                               jc   shift
	0xb9, 0xd2, 0x02, 0, 0, //                   mov  ecx, the clocks that count from boot
	0x0f, 0xa3, 0xf9, //                         bt   ecx, edi
	0x73, 0x21, //                               jnc  done
	0x4c, 0x2b, 0x05, 0xc6, 0xff, 0xff, 0xff, // sub  r8, [base]
	0x48, 0x8b, 0x46, 0x08, //            shift: mov  rax, [rsi+8]  ; tv_nsec
	0x4c, 0x01, 0xc0, //                         add  rax, r8
	0x31, 0xd2, //                               xor  edx, edx
	0xb9, 0x00, 0xca, 0x9a, 0x3b, //             mov  ecx, 1e9
	0x48, 0xf7, 0xf1, //                         div  rcx
	0x48, 0x01, 0x06, //                         add  [rsi], rax    ; tv_sec
	0x48, 0x89, 0x56, 0x08, //                   mov  [rsi+8], rdx
	0x31, 0xc0, //                         zero: xor  eax, eax
	0xc3, //                               done: ret

	// gettimeofday(timeval: rdi)
	0x48, 0x89, 0xfe, //             mov  rsi, rdi
	0x48, 0x85, 0xf6, //             test rsi, rsi
	0x74, 0xf5, //                   jz   zero
	0x31, 0xff, //                   xor  edi, edi      ; CLOCK_REALTIME
	0xe8, 0xa4, 0xff, 0xff, 0xff, // call clock_gettime
	0x8b, 0x46, 0x08, //             mov  eax, [rsi+8]
	0x31, 0xd2, //                   xor  edx, edx
	0xb9, 0xe8, 0x03, 0, 0, //       mov  ecx, 1000
	0xf7, 0xf1, //                   div  ecx
	0x48, 0x89, 0x46, 0x08, //       mov  [rsi+8], rax  ; tv_usec
	0xeb, 0xdc, //                   jmp  zero

	// time(result: rdi)
	0x57, 0x50, 0x50, //             push rdi, and room for a timespec
	0x48, 0x89, 0xe6, //             mov  rsi, rsp
	0x31, 0xff, //                   xor  edi, edi
	0xe8, 0x85, 0xff, 0xff, 0xff, // call clock_gettime
	0x58, 0x59, 0x5f, //             pop  rax, rcx, rdi
	0x48, 0x85, 0xff, //             test rdi, rdi
	0x74, 0xc9, //                   jz   done
	0x48, 0x89, 0x07, //             mov  [rdi], rax
	0xc3, //                         ret
}
