cell:
  engine: sb3
  env:
    id: CartPole-v1
    kwargs: {}
    max_episode_steps: null
    wrappers: []
  gae_lambda: 1.0
  gamma: 0.99
  n_envs: 1
  normalize: true
  numerics: 1
  ppo:
    activation_fn: tanh
    batch_size: 64
    clip_range: 0.2
    clip_range_vf: null
    ent_coef: 0.0
    learning_rate: 0.01
    log_std_init: 0.0
    max_grad_norm: 0.5
    n_epochs: 2
    n_steps: 128
    net_arch:
    - 4
    normalize_advantage: true
    ortho_init: true
    sde_sample_freq: -1
    target_kl: null
    use_sde: false
    vf_coef: 0.5
  source: null
  steps: 512
  value_lambda: null
source:
  files: {}
  modules: {}
  roots:
  - /project
