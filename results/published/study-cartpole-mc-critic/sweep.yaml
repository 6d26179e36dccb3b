format: 1
versions: {gaesweep: 0.1.0, stable-baselines3: 2.9.2, torch: 2.13.0+cpu, numba: 0.68.1,
  numpy: 2.4.6, gymnasium: 1.4.0}
commands:
- overrides: [sweep=study-cartpole-mc-critic]
  settings:
    env: CartPole-v1
    env.max_episode_steps: 1000
    env.wrappers: null
    gamma: 0.99
    gae_lambda: [0, 0.36, 0.68, 0.84, 0.92, 0.96, 0.98, 0.99, 1]
    value_lambda: 1
    steps: 60000
    n_envs: 1
    normalize: true
    engine: compiled
    source: null
    numerics: 1
    ppo.learning_rate: 0.0003
    ppo.n_steps: 2048
    ppo.batch_size: 64
    ppo.n_epochs: 10
    ppo.clip_range: 0.2
    ppo.clip_range_vf: null
    ppo.normalize_advantage: true
    ppo.ent_coef: 0
    ppo.vf_coef: 0.5
    ppo.max_grad_norm: 0.5
    ppo.use_sde: false
    ppo.sde_sample_freq: -1
    ppo.target_kl: null
    ppo.net_arch: '[64,64]'
    ppo.activation_fn: tanh
    ppo.ortho_init: true
    ppo.log_std_init: 0
  seeds: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20
  cells: c96da402c3775 c53406dd2f036 c37c96a000e6f c766c3ddebe8e cc3e80941a8f2 cfa582fc3a9f7
    c4b0615a05398 ccbafc538043b cc3b6ec03e412
  options: []
  origins: []
